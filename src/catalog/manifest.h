// What a snapshot is made of. Stored with it and in the catalog: fields may only be appended.
#pragma once

#include <string>
#include <vector>

#include "base/id.h"
#include "vmm/vmm.h"

namespace unclone::catalog {

/// The machine that a guest was booted as, which all its descendants must be too.
struct Blueprint {
  vmm::Size size;
  /// The digests of its read-only disks, lowest first.
  std::vector<std::string> layers;
  /// From Vmm::compatibility.
  std::string compatibility;
};

struct Manifest {
  SnapshotId id;
  Blueprint blueprint;
  /// The image that the snapshot's own pages are laid over.
  MemoryId memory;
  /// The guest's generation counter at the capture.
  std::uint64_t generation = 0;
};

}  // namespace unclone::catalog
