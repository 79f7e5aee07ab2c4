// The read-only disks that templates and snapshots stand on, each named by its digest.
//
// A guest's memory holds parts of these disks in its page cache, so a snapshot is right only on the
// very same bytes. They are kept with the state, not in the cache, which may be deleted.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include "base/io/work_folder.h"

namespace unclone::image {

class Layers {
 public:
  explicit Layers(Path folder) : folder_(std::move(folder)) {}

  /// Keeps `file` under `digest`, as a hard link if it can.
  Result<void> add(const Path& file, const std::string& digest, const WorkFolder& work);
  bool has(const std::string& digest) const;
  /// The layer's file. Its content is checked the first time that this process asks.
  Result<Path> verified(const std::string& digest);
  /// Checks it now.
  Result<void> check(const std::string& digest) const;
  Result<void> discard(const std::string& digest);

  Result<void> keep_only(const std::set<std::string>& digests);

 private:
  Path folder_;
  std::mutex checking_;
  std::mutex mutex_;
  std::set<std::string> verified_;
};

}  // namespace unclone::image
