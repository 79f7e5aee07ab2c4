#include "vmm/cell_needs.h"

#include <fcntl.h>

#include <algorithm>

namespace unclone::vmm {
namespace {

jail::Limits limits_of(Size size) {
  constexpr std::uint64_t kCore = 1000;
  /// Its heap, an emulator's translated code, and a cache of its disk.
  constexpr std::uint64_t kOwnMemory = 384 * kMiB;
  /// Page tables, its own and KVM's, grow with the guest.
  const std::uint64_t page_tables = size.memory / 64;
  /// QEMU has up to 64 for its disks, and ends if it cannot start one.
  constexpr std::uint64_t kOwnThreads = 96;
  // The image's data is charged to whoever loaded it. But where the image has a hole, the first VM
  // to write a page pays twice: for its own copy, and for the zeros that it was copied from.
  return {.cpu = (size.cpus * kCore) + (kCore / 2),
          .memory = (2 * size.memory) + page_tables + kOwnMemory,
          .threads = size.cpus + kOwnThreads,
          .file_size = kLargestDeviceState};
}

}  // namespace

Result<jail::Needs> needs_of(const WorkFolder& folder, const Machine& machine,
                             Accelerator accelerator) {
  // The VMM names files relative to its folder, which is known by its real path.
  jail::Needs needs{.folder = TRY(Fd::open(folder.path(), O_PATH)).name(),
                    .readable = machine.layers,
                    .limits = limits_of(machine.size)};
  if (machine.writable_disk != nullptr && machine.writable_disk->is_served()) {
    needs.links[disk::kDiskFile] = fmt::format("/proc/self/fd/{}", kDiskDescriptor);
    needs.limits.file_size = std::max(needs.limits.file_size, machine.writable_disk->usage().size);
  } else if (!machine.layers.empty()) {
    const Fd disk = TRY(Fd::open(folder / disk::kDiskFile, O_RDONLY));
    needs.writable = {needs.folder / disk::kDiskFile};
    needs.limits.file_size = std::max(needs.limits.file_size, TRY(disk.size()));
  }
  if (accelerator == Accelerator::kvm) needs.devices = {"/dev/kvm"};
  if (machine.link != nullptr) {
    needs.network = jail::Network::given;
    needs.name_space = machine.link->name_space().get();
  }
  return needs;
}

}  // namespace unclone::vmm
