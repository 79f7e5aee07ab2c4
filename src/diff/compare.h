// Compares two roots, file by file. Times never count: a file has changed if its type, mode, owner,
// extended attributes or content have.
#pragma once

#include "diff/changes.h"
#include "diff/medium.h"

namespace unclone::diff {

/// As positions in a list of media.
struct Root {
  /// Empty for the layers as they were built, before any boot.
  std::optional<std::size_t> disk;
  /// Lowest first.
  std::vector<std::size_t> layers;
};

struct Comparison {
  Root before;
  Root after;
  /// Outside these, the two disks are known to hold the same bytes.
  Extents may_differ;
  Scope scope;
};

/// It parses what guests wrote, so the daemon calls it only through confined.h.
Result<Changes> compare(std::span<Medium> media, const Comparison& comparison);

}  // namespace unclone::diff
