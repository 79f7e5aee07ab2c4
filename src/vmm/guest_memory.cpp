#include "vmm/guest_memory.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>

#include "base/io/file.h"
#include "base/process/memory_map.h"
#include "base/text/kernel_tables.h"
#include "base/text/units.h"
#include "vmm/page_map.h"
#include "vmm/verified_image.h"

namespace unclone::vmm {
namespace {

/// Copies between `packed` and extents of the VMM's addresses, in whichever direction.
Result<void> transfer(decltype(::process_vm_readv) copy, pid_t vmm, std::span<const Extent> extents,
                      std::span<char> packed) {
  constexpr std::uint64_t kMostPerCall = kGiB;  // The kernel stops short of 2 GiB.
  std::uint64_t done_of_first = 0;
  while (!extents.empty()) {
    std::vector<iovec> remote;
    std::uint64_t total = 0;
    while (!extents.empty() && remote.size() < IOV_MAX && total < kMostPerCall) {
      const Extent& extent = extents.front();
      const std::uint64_t length = std::min(extent.length - done_of_first, kMostPerCall - total);
      // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
      remote.push_back({reinterpret_cast<void*>(extent.offset + done_of_first), length});
      total += length;
      done_of_first = (done_of_first + length) % extent.length;
      if (done_of_first == 0) extents = extents.subspan(1);
    }
    const iovec local{packed.data(), total};
    const ssize_t copied = copy(vmm, &local, 1, remote.data(), remote.size(), 0);
    if (copied >= 0) errno = EFAULT;
    if (std::cmp_not_equal(copied, total)) return fail_errno("reach the guest's memory");
    packed = packed.subspan(total);
  }
  return {};
}

/// In order.
Result<std::vector<Extent>> find_mappings(pid_t pid, bool (*is_wanted)(const Mapping&)) {
  const std::string maps = TRY(read_file(fmt::format("/proc/{}/maps", pid)));
  std::vector<Extent> found;
  for (const Mapping& mapping : parse_memory_map(maps)) {
    if (is_wanted(mapping)) found.push_back({mapping.start, mapping.end - mapping.start});
  }
  return found;
}

bool is_of_memory_file(const Mapping& mapping) {
  return mapping.name.find(kMemoryFileName) != std::string::npos;
}

bool is_of_no_file(const Mapping& mapping) {
  return mapping.is_anonymous;
}

}  // namespace

Result<GuestMemory> GuestMemory::find(pid_t vmm, std::uint64_t size) {
  const std::vector<Extent> parts = TRY(find_mappings(vmm, is_of_memory_file));
  if (parts.empty()) return fail(Fault::internal, "the VMM has not mapped the guest's memory");
  return GuestMemory(vmm, {{parts.front().offset, size}});
}

Result<std::vector<Extent>> GuestMemory::mappings() const {
  std::vector<Extent> parts;
  for (const Extent& mapping : TRY(find_mappings(vmm_, [](const Mapping&) { return true; }))) {
    for (const Extent& region : regions_)
      std::ranges::copy(overlap({&mapping, 1}, {&region, 1}), std::back_inserter(parts));
  }
  return parts;
}

Result<std::vector<Extent>> GuestMemory::zeroed() const {
  const std::vector<Extent> anonymous = TRY(find_mappings(vmm_, is_of_no_file));
  return in_each_region([&](Extent region) {
    std::vector<Extent> parts = overlap(anonymous, {&region, 1});
    for (Extent& part : parts) part.offset -= region.offset;
    return parts;
  });
}

Result<std::vector<Extent>> GuestMemory::changed(std::span<const Extent> image_data) const {
  const PageMap map = TRY(PageMap::open(vmm_));
  std::vector<Extent> written =
      TRY(in_each_region([&](Extent region) { return map.private_pages(region); }));
  if (image_data.empty()) return written;
  return unite(written, overlap(TRY(zeroed()), image_data));
}

Result<std::vector<Extent>> GuestMemory::touched() const {
  const PageMap map = TRY(PageMap::open(vmm_));
  return in_each_region([&](Extent region) { return map.walk(region, PageMap::Which::mapped); });
}

Result<Pages> GuestMemory::read(std::vector<Extent> extents) const {
  Pages pages = TRY(Pages::allocate(std::move(extents)));
  TRY(transfer(::process_vm_readv, vmm_, TRY(addresses_of(pages.extents())), pages.bytes()));
  return pages;
}

Result<void> GuestMemory::write(const Pages& pages) const {
  // NOLINTNEXTLINE(*-const-cast): an iovec is not const even when it is only read
  const std::span packed(const_cast<char*>(pages.bytes().data()), pages.bytes().size());
  return transfer(::process_vm_writev, vmm_, TRY(addresses_of(pages.extents())), packed);
}

Result<void> GuestMemory::write(const delta::Stack& patch) const {
  std::string packed;
  Extents places;
  const auto flush = [&]() -> Result<void> {
    TRY(transfer(::process_vm_writev, vmm_, TRY(addresses_of(places)), packed));
    packed.clear();
    places.clear();
    return {};
  };
  TRY(patch.for_each(patch.held(), [&](std::uint64_t offset, std::string_view bytes) {
    append_run(places, {offset, bytes.size()});
    packed += bytes;
    return packed.size() < kMiB ? Result<void>() : flush();
  }));
  return flush();
}

Result<void> GuestMemory::write(std::uint64_t offset, std::string_view bytes) const {
  const Extent place{offset, bytes.size()};
  std::string copy(bytes);
  return transfer(::process_vm_writev, vmm_, TRY(addresses_of({&place, 1})), copy);
}

Result<std::vector<Extent>> GuestMemory::in_each_region(const Lister& list) const {
  std::vector<Extent> all;
  std::uint64_t start = 0;
  for (const Extent& region : regions_) {
    for (const Extent& run : TRY(list(region))) append_run(all, {start + run.offset, run.length});
    start += region.length;
  }
  return all;
}

Result<std::vector<Extent>> GuestMemory::addresses_of(std::span<const Extent> extents) const {
  std::vector<Extent> addresses;
  Extent in_file;
  for (const Extent& region : regions_) {
    in_file = {in_file.end(), region.length};
    for (const Extent& part : overlap(extents, {&in_file, 1})) {
      addresses.push_back({region.offset + part.offset - in_file.offset, part.length});
    }
  }
  if (!extents.empty() && extents.back().end() > in_file.end()) {
    return fail(Fault::damaged, "a page lies outside the guest's memory");
  }
  return addresses;
}

Result<std::uint64_t> anonymous_memory(pid_t pid) {
  const std::string status = TRY(read_file(fmt::format("/proc/{}/status", pid)));
  std::uint64_t total = 0;
  for (const char* label : {"RssAnon:", "VmSwap:", "VmPTE:"})
    total += number_after(status, label).value_or(0) * kKiB;
  return total;
}

}  // namespace unclone::vmm
