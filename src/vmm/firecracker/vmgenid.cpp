#include "vmm/firecracker/vmgenid.h"

#include <algorithm>

#include "base/text/units.h"

namespace unclone::vmm::firecracker {
namespace {

/// The pages from Firecracker's SYSTEM_MEM_START to its RSDP_ADDR.
constexpr Extent kFirmware{0x9'f000, 0xe'0000 - 0x9'f000};

}  // namespace

Result<Pages> read_firmware(const GuestMemory& memory) {
  return memory.read({kFirmware});
}

Result<void> put_back_firmware(const GuestMemory& memory, const Pages& before) {
  const Pages after = TRY(read_firmware(memory));
  if (after.bytes() == before.bytes()) {
    return fail(Fault::invalid,
                "this Firecracker's vmgenid cannot be held back, so a clone cannot keep its "
                "kernel's generator");
  }
  // Only those that differ: a page that is written is shared no more.
  for (std::uint64_t at = 0; at < kFirmware.length; at += kPageSize) {
    const std::string_view old = before.bytes().substr(at, kPageSize);
    if (old == after.bytes().substr(at, kPageSize)) continue;
    Pages page = TRY(Pages::allocate({{kFirmware.offset + at, kPageSize}}));
    std::ranges::copy(old, page.bytes().begin());
    TRY(memory.write(page));
  }
  return {};
}

}  // namespace unclone::vmm::firecracker
