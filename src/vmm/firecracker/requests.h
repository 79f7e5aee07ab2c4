// What we ask of Firecracker. Every path is the same for all VMs, as a snapshot records them: it is
// relative to the VM's folder, or names an inherited descriptor.
#pragma once

#include <string>
#include <vector>

#include "vmm/firecracker/version.h"
#include "vmm/vmm.h"
#include "wire/vsock.h"

namespace unclone::vmm::firecracker {

/// Changes whenever the set of devices does.
inline constexpr int kDeviceSet = 1;

/// The descriptors that it inherits, besides those of every VMM.
enum Descriptor : std::uint8_t {
  kOutputReader = 3,
  kStateFile,
};

/// In the cell's folder for sockets.
inline constexpr const char* kApiSocket = "api";
inline constexpr const char* kVsockSocket = "vsock";

/// Links in the VM's folder.
inline constexpr const char* kKernelLink = "boot-kernel";
inline constexpr const char* kInitramfsLink = "boot-initramfs";
std::string layer_link(std::size_t number);

struct Request {
  std::string method;
  std::string path;
  /// JSON, or nothing.
  std::string body;
};

/// In bytes a second, and 0 for no limit. Stored: fields may only be appended.
struct Rates {
  static Rates of(const Machine& machine);

  std::uint64_t disk = 0;
  std::uint64_t network = 0;
};

/// Its devices are memory-mapped, which restores fastest, unless they are too many for that.
Result<bool> needs_pci(Version version, const Machine& machine);

/// The last one starts the guest.
Result<std::vector<Request>> boot_requests(Version version, const Machine& machine,
                                           wire::VsockAddress agent,
                                           std::string_view more_arguments);

/// Leaves the VM paused.
Result<Request> load_request(Version version, bool advance_clocks);
/// A snapshot brings the limits of the host that captured it. These put ours in their place.
std::vector<Request> rate_requests(const Machine& machine, Rates captured);

/// It measures the writable disk anew, and interrupts the guest.
Request reopen_disk_request();

Request pause_request();
Request resume_request();
/// Needs the filter of make_capture_filter.
Request save_request();

}  // namespace unclone::vmm::firecracker
