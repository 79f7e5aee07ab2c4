#include "sandbox/disk_growth.h"

#include "base/text/units.h"
#include "wire/disk.h"

namespace unclone::sandbox {

Result<bool> disk_is_to_grow(const delta::Stack& disk, std::optional<std::uint64_t> wanted) {
  if (wanted.value_or(disk.size()) >= disk.size()) return wanted > disk.size();
  return fail(Fault::invalid, "a disk cannot shrink: this one has {}, which is more than {}",
              format_size(disk.size()), format_size(*wanted));
}

Result<void> grow_file_system(const vm::Guest& guest, std::uint64_t size) {
  TRY(guest.vm->announce_disk_size(size));
  Result<wire::Done> grown = guest.call(wire::GrowDisk{size}, 3 * vm::kCallTimeout);
  if (grown || grown.error().fault != Fault::invalid)
    return without_value(vm::blame_guest("cannot grow the disk", std::move(grown)));
  return fail(
      Fault::invalid,
      "cannot grow the disk: {}; with --cold (cold) it grows, and the sandbox boots without "
      "its memory",
      grown.error().message);
}

}  // namespace unclone::sandbox
