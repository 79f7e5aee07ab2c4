#include "vmm/page_map.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>

#include "base/text/units.h"

namespace unclone::vmm {
namespace {

// PAGEMAP_SCAN's interface, which Debian 12's kernel headers predate.
struct ScanRegion {
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t categories;
};

struct ScanRequest {
  std::uint64_t size = sizeof(ScanRequest);
  std::uint64_t flags = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t walk_end = 0;
  ScanRegion* regions = nullptr;
  std::uint64_t region_count = 0;
  std::uint64_t max_pages = 0;
  std::uint64_t inverted = 0;
  std::uint64_t all_of = 0;
  std::uint64_t any_of = 0;
  std::uint64_t returned = 0;
};

constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanRequest);
constexpr std::uint64_t kProtectMatches = 1;
constexpr std::uint64_t kScanRegistered = 1 << 0;
constexpr std::uint64_t kScanWritten = 1 << 1;
constexpr std::uint64_t kScanFile = 1 << 2;
constexpr std::uint64_t kScanPresent = 1 << 3;
constexpr std::uint64_t kScanSwapped = 1 << 4;
constexpr std::uint64_t kScanZeroPage = 1 << 5;
constexpr std::uint64_t kScanShared = kScanFile | kScanZeroPage;

constexpr ScanRequest kUnprotected{.all_of = kScanWritten, .any_of = kScanPresent | kScanSwapped};

constexpr std::uint64_t kEntryFile = std::uint64_t{1} << 61;
constexpr std::uint64_t kEntrySwapped = std::uint64_t{1} << 62;
constexpr std::uint64_t kEntryPresent = std::uint64_t{1} << 63;

/// A match counts as `own` if it is in none of the request's `returned` categories.
Result<PageMap::Found> sort_pages(const Fd& page_map, Extent mapping, ScanRequest request) {
  PageMap::Found found;
  // With room for more than the kernel's own 512, some versions return a wrong `walk_end`.
  std::array<ScanRegion, 512> regions;
  request.regions = regions.data();
  request.region_count = regions.size();
  request.end = mapping.end();
  for (request.start = mapping.offset; request.start < request.end;
       request.start = request.walk_end) {
    const int count = ::ioctl(page_map.get(), kPagemapScan, &request);
    if (count < 0) return fail_errno("scan the page map");
    for (const ScanRegion& region : std::span(regions).first(count)) {
      const Extent run{region.start - mapping.offset, region.end - region.start};
      if (region.categories == 0) append_run(found.own, run);
      if ((region.categories & kScanZeroPage) != 0) append_run(found.zeros, run);
    }
  }
  return found;
}

Result<Extents> scan_pages(const Fd& page_map, Extent mapping, ScanRequest request) {
  PageMap::Found found = TRY(sort_pages(page_map, mapping, request));
  return std::move(found.own);
}

}  // namespace

Result<PageMap> PageMap::open(pid_t pid) {
  return PageMap(TRY(Fd::open(fmt::format("/proc/{}/pagemap", pid), O_RDONLY)));
}

Result<std::vector<Extent>> PageMap::private_pages(Extent mapping) const {
  Result<Extents> scanned = scan_pages(
      file_, mapping,
      {.inverted = kScanShared, .all_of = kScanShared, .any_of = kScanPresent | kScanSwapped});
  return scanned ? std::move(scanned) : walk(mapping);
}

Result<Extents> PageMap::unprotected(Extent mapping) const {
  return scan_pages(file_, mapping, kUnprotected);
}

Result<PageMap::Found> PageMap::protect(Extent mapping) const {
  ScanRequest request = kUnprotected;
  request.flags = kProtectMatches;
  request.returned = kScanShared;
  return sort_pages(file_, mapping, request);
}

Result<Extents> PageMap::unregistered(Extent mapping) const {
  return scan_pages(file_, mapping, {.inverted = kScanRegistered, .all_of = kScanRegistered});
}

Result<std::vector<Extent>> PageMap::walk(Extent mapping, Which which) const {
  std::vector<Extent> runs;
  std::vector<std::uint64_t> entries(8192);
  for (std::uint64_t at = 0; at < mapping.length;) {
    entries.resize(std::min<std::uint64_t>(entries.size(), (mapping.length - at) / kPageSize));
    const std::span raw(reinterpret_cast<char*>(entries.data()),
                        entries.size() * sizeof entries[0]);
    const std::uint64_t first_page = (mapping.offset + at) / kPageSize;
    if (TRY(file_.read_at(first_page * sizeof entries[0], raw)) != raw.size()) {
      return fail(Fault::guest, "the VMM has ended");
    }
    for (const std::uint64_t entry : entries) {
      if ((entry & (kEntryPresent | kEntrySwapped)) != 0 &&
          (which == Which::mapped || (entry & kEntryFile) == 0)) {
        append_run(runs, {at, kPageSize});
      }
      at += kPageSize;
    }
  }
  return runs;
}

}  // namespace unclone::vmm
