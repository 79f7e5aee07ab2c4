#include "scan/image.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

namespace unclone::scan {
namespace {

std::vector<Region> within(std::span<const Region> regions, std::span<const Extent> runs) {
  std::vector<Region> parts;
  while (!regions.empty() && !runs.empty()) {
    const Region& region = regions.front();
    const std::uint64_t first = std::max(region.offset, runs.front().offset);
    const std::uint64_t end = std::min(region.end(), runs.front().end());
    if (first < end)
      parts.push_back({first, region.bytes.substr(first - region.offset, end - first)});
    if (region.end() == end) {
      regions = regions.subspan(1);
    } else {
      runs = runs.subspan(1);
    }
  }
  return parts;
}

}  // namespace

Image::Image(std::vector<Region> regions) : regions_(std::move(regions)) {
  std::erase_if(regions_, [](const Region& region) { return region.bytes.empty(); });
}

Result<Image> Image::map(const Fd& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return fail_errno("examine {}", file.name());
  if (!S_ISREG(status.st_mode)) {
    return fail(Fault::invalid, "{} is not a regular file", file.name());
  }
  return map(file, TRY(data_extents(file)));
}

Result<Image> Image::map(const Fd& file, const Extents& runs) {
  const std::uint64_t size = TRY(file.size());
  Image image;
  if (size == 0 || runs.empty()) return image;
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED) return fail_errno("map {}", file.name());
  image.mappings_.emplace_back(start, [size](void* mapped) { ::munmap(mapped, size); });
  ::madvise(start, size, MADV_DONTDUMP);

  const std::string_view whole(static_cast<const char*>(start), size);
  for (const Extent& data : runs) {
    if (data.offset >= whole.size()) break;
    image.regions_.push_back({data.offset, whole.substr(data.offset, data.length)});
  }
  return image;
}

Image Image::with(const Image& upper, const Extents& runs) const {
  Image image;
  std::ranges::merge(within(regions_, without(Extents{{0, UINT64_MAX}}, runs)),
                     within(upper.regions_, runs), std::back_inserter(image.regions_), {},
                     &Region::offset, &Region::offset);
  image.mappings_ = mappings_;
  std::ranges::copy(upper.mappings_, std::back_inserter(image.mappings_));
  return image;
}

std::uint64_t Image::data_size() const {
  std::uint64_t size = 0;
  for (const Region& region : regions_) size += region.bytes.size();
  return size;
}

std::string_view Image::view(Extent extent, std::span<char> scratch) const {
  auto region = std::ranges::upper_bound(regions_, extent.offset, {}, &Region::end);
  if (region != regions_.end() && region->offset <= extent.offset &&
      extent.end() <= region->end()) {
    return region->bytes.substr(extent.offset - region->offset, extent.length);
  }
  std::ranges::fill(scratch.first(extent.length), '\0');
  for (; region != regions_.end() && region->offset < extent.end(); ++region) {
    const std::uint64_t first = std::max(extent.offset, region->offset);
    region->bytes.copy(scratch.data() + (first - extent.offset), extent.end() - first,
                       first - region->offset);
  }
  return {scratch.data(), extent.length};
}

}  // namespace unclone::scan
