// A set of a disk's blocks, as one bit for each, in pages that are made when they are needed.
#pragma once

#include <array>
#include <map>

#include "base/io/extents.h"
#include "base/text/units.h"

namespace unclone::delta {

class BlockSet {
 public:
  /// Lowest bit first, as a block map has them.
  using Page = std::array<std::uint64_t, kPageSize / sizeof(std::uint64_t)>;
  /// The part of a disk that one page is for.
  static constexpr std::uint64_t kSpanOfPage = kPageSize * 8 * kPageSize;

  /// Every block that the run touches.
  void add(Extent run);
  /// As much of the range as lies in its blocks.
  Extents within(Extent range) const;

  /// By their number.
  std::map<std::uint64_t, Page> pages;
};

}  // namespace unclone::delta
