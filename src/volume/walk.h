// Walks a tree of any depth that others may be changing, with two descriptors.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "base/io/fd.h"

namespace unclone::volume {

/// Opens a relative path in which no part is a link, a mount point or a way out of `top`.
Result<Fd> open_beneath(const Fd& top, const std::string& path, int flags, mode_t mode = 0);

struct FolderEntry {
  std::string name;
  std::uint64_t inode = 0;
  /// DT_REG and its like.
  unsigned char type = 0;
  /// Where the listing goes on after it.
  std::uint64_t next = 0;
};

/// The next entries of a folder that is open for reading, "." and ".." among them. None at its end.
Result<std::vector<FolderEntry>> read_entries(const Fd& folder);

struct Walker {
  /// `trail` names the folders from the top down to `folder`. False ends the walk.
  std::function<bool(const Fd& folder, std::span<const std::string> trail, const FolderEntry&)>
      visit;
  /// If set, hears of each folder after all that is in it.
  std::function<void(const Fd& parent, const std::string& name)> leave;
};

/// It passes over a folder that it may not open, or that has gone.
Result<void> walk(const Fd& top, const Walker& walker);

}  // namespace unclone::volume
