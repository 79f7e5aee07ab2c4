#include "base/io/extents.h"

#include <algorithm>

namespace unclone {

void append_run(Extents& runs, Extent run) {
  if (!runs.empty() && runs.back().end() >= run.offset) {
    runs.back().length = std::max(runs.back().end(), run.end()) - runs.back().offset;
  } else if (run.length > 0) {
    runs.push_back(run);
  }
}

std::uint64_t length_of(std::span<const Extent> runs) {
  std::uint64_t length = 0;
  for (const Extent& run : runs) length += run.length;
  return length;
}

Extents unite(std::span<const Extent> one, std::span<const Extent> other) {
  Extents all;
  while (!one.empty() || !other.empty()) {
    const bool is_first = other.empty() || (!one.empty() && one[0].offset < other[0].offset);
    std::span<const Extent>& next = is_first ? one : other;
    append_run(all, next.front());
    next = next.subspan(1);
  }
  return all;
}

Extents overlap(std::span<const Extent> one, std::span<const Extent> other) {
  Extents common;
  while (!one.empty() && !other.empty()) {
    const std::uint64_t start = std::max(one.front().offset, other.front().offset);
    const std::uint64_t end = std::min(one.front().end(), other.front().end());
    if (start < end) append_run(common, {start, end - start});
    std::span<const Extent>& ended = one.front().end() == end ? one : other;
    ended = ended.subspan(1);
  }
  return common;
}

Extents without(std::span<const Extent> runs, std::span<const Extent> removed) {
  Extents gaps;
  std::uint64_t start = 0;
  for (const Extent& run : removed) {
    append_run(gaps, {start, run.offset - start});
    start = run.end();
  }
  append_run(gaps, {start, UINT64_MAX - start});
  return overlap(runs, gaps);
}

std::vector<Extents> in_batches(std::span<const Extent> runs, std::uint64_t most) {
  std::vector<Extents> batches;
  std::uint64_t room = 0;
  for (Extent rest : runs) {
    while (rest.length > 0) {
      if (room == 0) {
        batches.emplace_back();
        room = most;
      }
      const std::uint64_t length = std::min(rest.length, room);
      batches.back().push_back({rest.offset, length});
      rest = {rest.offset + length, rest.length - length};
      room -= length;
    }
  }
  return batches;
}

}  // namespace unclone
