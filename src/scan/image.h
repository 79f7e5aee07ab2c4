// The bytes to be searched: a memory or a disk, without its holes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/io/extents.h"

namespace unclone::scan {

struct Region {
  std::uint64_t offset = 0;
  std::string_view bytes;

  std::uint64_t end() const { return offset + bytes.size(); }
};

/// Regions that touch are contiguous, so a match may span them. All between regions is zero.
/// Copies share the mapping.
class Image {
 public:
  Image() = default;
  /// The regions are in order and do not overlap. Their bytes must outlive the image.
  explicit Image(std::vector<Region> regions);

  /// Maps a regular file or a memfd. Its holes are never touched, which would allocate a memfd's.
  /// The descriptor may be closed, but a file that shrinks during a search raises SIGBUS.
  static Result<Image> map(const Fd& file);
  /// Only those runs of it, which must not be holes.
  static Result<Image> map(const Fd& file, const Extents& runs);

  /// This image with `upper` in its place within `runs`, holes included.
  Image with(const Image& upper, const Extents& runs) const;

  const std::vector<Region>& regions() const { return regions_; }
  /// The bytes in all regions.
  std::uint64_t data_size() const;

  /// The bytes of `extent`: in place if one region has them all, else copied into `scratch`, which
  /// must have room for them.
  std::string_view view(Extent extent, std::span<char> scratch) const;

 private:
  std::vector<Region> regions_;
  std::vector<std::shared_ptr<void>> mappings_;
};

}  // namespace unclone::scan
