// The modules of a kernel that guests load at the boot.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::image {

inline constexpr std::array<std::string_view, 10> kGuestModules = {
    "virtio_mmio", "virtio_balloon", "virtio_blk",
    "virtio_net",  "virtio_rng",     "vmw_vsock_virtio_transport",
    "erofs",       "overlay",        "tcp_diag",
    "udp_diag"};
/// Guests load it too, from a kernel that is newer than Debian's and has it.
inline constexpr std::string_view kVmClockModule = "ptp_vmclock";

/// By its name.
bool is_module_file(const Path& file);

struct KernelModule {
  /// "NN-name.ko", where the number is its place in the order of loading.
  std::string file_name;
  std::string code;
};

/// Those that guests need, from anywhere below `folder`, decompressed, and each after those that it
/// depends on. One that has no file counts as built in.
Result<std::vector<KernelModule>> collect_modules(const Path& folder);

}  // namespace unclone::image
