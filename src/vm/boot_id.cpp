#include "vm/boot_id.h"

#include "base/text/units.h"
#include "vm/files.h"

namespace unclone::vm {
namespace {

constexpr std::size_t kUuidBytes = 16;
/// Debian's has 5 MiB.
constexpr std::uint64_t kLargestBss = 256 * kMiB;

bool lies_in_memory(Extent extent, vmm::Size size) {
  return extent.offset <= size.memory && extent.length <= size.memory - extent.offset;
}

/// What does not fit below the devices lies from 4 GiB on.
std::uint64_t offset_of_address(std::uint64_t address, vmm::Size size, const vmm::Vmm& backend) {
  const std::uint64_t last = size.memory - 1;
  return address < 4 * kGiB ? address : address - (backend.physical_address(size, last) - last);
}

}  // namespace

Result<Extent> parse_kernel_bss(std::string_view iomem) {
  constexpr std::string_view kName = " : Kernel bss";
  for (std::string_view line : split(iomem, '\n')) {
    if (!line.ends_with(kName)) continue;
    line.remove_suffix(kName.size());
    std::vector<std::string_view> ends = split(trim(line), '-');
    ends.resize(2);
    const auto first = parse_number<std::uint64_t>(ends[0], 16);
    const auto last = parse_number<std::uint64_t>(ends[1], 16);
    if (first && last && *first < *last && *last - *first < kLargestBss)
      return Extent{*first, *last - *first + 1};
  }
  return fail(Fault::guest, "/proc/iomem does not say where the kernel's variables are");
}

Result<std::string> parse_uuid(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '-');
  if (!is_hex(digits, 2 * kUuidBytes)) return fail(Fault::guest, "the boot ID is not a UUID");
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2)
    bytes += static_cast<char>(parse_number<std::uint8_t>(digits.substr(at, 2), 16).value_or(0));
  return bytes;
}

Result<std::uint64_t> find_boot_id(const Guest& guest, const vmm::Vmm& backend) {
  const vmm::Size size = guest.blueprint.size;
  // The kernel draws it at this first reading.
  const std::string id =
      TRY(parse_uuid(trim(TRY(get_bytes(guest, "/proc/sys/kernel/random/boot_id", 64)))));
  Extent bss = TRY(parse_kernel_bss(TRY(get_bytes(guest, "/proc/iomem", kMiB))));
  bss.offset = offset_of_address(bss.offset, size, backend);
  if (!lies_in_memory(bss, size))
    return fail(Fault::guest, "the kernel's variables are said to lie outside its memory");
  const Pages pages = TRY(guest.vm->read_pages({bss}));
  const std::string_view variables = pages.bytes();
  const std::size_t at = variables.find(id);
  if (at == std::string_view::npos || variables.find(id, at + 1) != std::string_view::npos)
    return fail(Fault::guest, "it is not in exactly one place among the kernel's variables");
  return bss.offset + at;
}

Result<void> replace_boot_id(const Guest& guest, std::string_view id) {
  const Extent place{guest.blueprint.boot_id_offset, kUuidBytes};
  if (place.offset == 0) return {};
  // A snapshot may be imported.
  if (!lies_in_memory(place, guest.blueprint.size))
    return fail(Fault::damaged, "the boot ID is said to lie outside the guest's memory");
  return guest.vm->write_memory(place.offset, TRY(parse_uuid(id)));
}

}  // namespace unclone::vm
