// Sets of offsets in a file, as runs.
#pragma once

#include <span>
#include <vector>

#include "base/io/sparse.h"

namespace unclone {

/// In order, and none overlaps another.
using Extents = std::vector<Extent>;

/// Joins it to the last run if they touch. It must not start before that one.
void append_run(Extents& runs, Extent run);

std::uint64_t length_of(std::span<const Extent> runs);
Extents unite(std::span<const Extent> one, std::span<const Extent> other);
Extents overlap(std::span<const Extent> one, std::span<const Extent> other);
Extents without(std::span<const Extent> runs, std::span<const Extent> removed);

/// The same offsets, in sets of `most` bytes. The last may be smaller.
std::vector<Extents> in_batches(std::span<const Extent> runs, std::uint64_t most);

}  // namespace unclone
