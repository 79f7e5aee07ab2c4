// The pages of a memory, or the blocks of a disk, that changed between two captures.
#pragma once

#include <memory>

#include "base/io/extents.h"
#include "delta/delta_id.h"

namespace unclone::delta {

/// Pages that were copied from a delta or a memory image, each to the same offset.
struct Origin {
  std::string id;
  Extents runs;
};

/// A sparse file that has each page at its own offset. Once it is shared, it never changes.
struct Delta {
  /// These two are empty. The caller writes to `file`, and then calls `finish`.
  static Result<Delta> in_memory(std::uint64_t size);
  /// Its file is in a folder under `work`, and has a name so that VMs' folders can link to it.
  static Result<Delta> on_disk(const Path& work, std::uint64_t size);

  /// Takes a link of its own to a file that has a block map.
  static Result<std::shared_ptr<const Delta>> link_to(const Path& file, DeltaId id,
                                                      const Path& work);

  /// Where the file has a hole within `runs`, the delta holds zeros.
  Result<std::shared_ptr<const Delta>> finish(Extents runs) &&;

  DeltaId id = DeltaId::random();
  /// Of the whole memory or disk.
  std::uint64_t size = 0;
  Extents held;
  /// The part of `held` that is not known to be zeros.
  Extents data;
  Fd file;
  /// Null if the file has no name or no block map. The name goes with its last holder.
  std::shared_ptr<const Path> path;
  /// What is known of those pages holds for this delta too. Not stored.
  std::vector<Origin> origins;
};

}  // namespace unclone::delta
