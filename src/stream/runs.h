// Arithmetic on runs of pages.
#pragma once

#include <algorithm>
#include <vector>

#include "base/io/sparse.h"
#include "base/text/units.h"

namespace unclone::stream {

inline Extent between(std::uint64_t start, std::uint64_t end) {
  return {start, end > start ? end - start : 0};
}

inline Extent overlap(Extent one, Extent other) {
  return between(std::max(one.offset, other.offset), std::min(one.end(), other.end()));
}

/// The aligned blocks of `unit` bytes that `extent` touches.
inline Extent widen(Extent extent, std::uint64_t unit) {
  return between(extent.offset / unit * unit, (extent.end() + unit - 1) / unit * unit);
}

/// The runs of pages touched by `extent` whose numbers pass `test`. None crosses a multiple of
/// `unit`, if one is given.
template <class Test>
std::vector<Extent> runs_where(Extent extent, const Test& test, std::uint64_t unit = 0) {
  std::vector<Extent> runs;
  for (std::uint64_t at = widen(extent, kPageSize).offset; at < extent.end(); at += kPageSize) {
    if (!test(at / kPageSize)) continue;
    if (runs.empty() || runs.back().end() != at || (unit != 0 && at % unit == 0)) {
      runs.push_back({at, 0});
    }
    runs.back().length += kPageSize;
  }
  return runs;
}

}  // namespace unclone::stream
