// How the file of a disk's delta says which blocks it holds.
//
//   blocks   each at its offset in the disk
//   map      from the next page on: one bit for each block of 4 KiB, lowest bit first
//   footer   the last page: "UNCLONE delta 1 SIZE\n", with the disk's size in decimal
//
// Holes cannot say it, as a file system may turn zeros into holes, and holes into zeros.
#pragma once

#include "base/io/extents.h"

namespace unclone::delta {

struct BlockMap {
  static Result<BlockMap> read(const Fd& file);
  /// Into a file that has no map yet.
  Result<void> write(const Fd& file) const;
  /// To those of a file that has a map for this size.
  Result<void> add_to(const Fd& file) const;

  /// Where the bits lie in the file.
  static Extent place(std::uint64_t size);

  std::uint64_t size = 0;
  /// Whole blocks.
  Extents held;
};

}  // namespace unclone::delta
