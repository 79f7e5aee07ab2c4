// Files that are mostly holes: memory images and disks.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/io/fd.h"

namespace unclone {

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  std::uint64_t end() const { return offset + length; }
  bool operator==(const Extent&) const = default;
};

/// Receives pieces of a sparse file. Pieces start on page boundaries.
using PieceSink = std::function<Result<void>(std::uint64_t offset, std::string_view bytes)>;

/// For at most a page of bytes.
bool is_all_zero(std::string_view within_page);

/// Passes on the runs of pages in `bytes` that are not all zero. `bytes` starts at `offset`.
Result<void> for_each_nonzero(std::uint64_t offset, std::string_view bytes, const PieceSink& sink);
/// The same for a whole file, in order, without reading its holes.
Result<void> for_each_nonzero(const Fd& file, const PieceSink& sink);

/// The runs of pages that are not holes, in order.
Result<std::vector<Extent>> data_extents(const Fd& file);

/// Makes the empty file `to` a copy of `from`: a reflink where possible, else with the same holes.
Result<void> copy_sparse(const Fd& from, const Fd& to);

/// The file keeps its size.
Result<void> punch_hole(const Fd& file, Extent hole);

/// What a file takes up on its disk or in memory. 0 if it is gone.
std::uint64_t space_taken(const Path& file);
inline std::uint64_t space_taken(const Fd& file) {
  return space_taken(file.proc_path());
}

/// A file in memory, which can be sealed.
Result<Fd> make_memory_file(const char* name, std::uint64_t size);

}  // namespace unclone
