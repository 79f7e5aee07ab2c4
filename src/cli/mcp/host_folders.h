// The folders of this machine that a server may reach. A model chooses the paths in them, and a
// guest the names, so the kernel is made to keep each lookup beneath its folder.
#pragma once

#include <vector>

#include "base/io/fd.h"

namespace unclone::cli::mcp {

/// A path in one of the folders.
class HostPath {
 public:
  HostPath(const Fd& top, Path inner, Path shown)
      : top_(&top), inner_(std::move(inner)), shown_(std::move(shown)) {}

  HostPath operator/(const std::string& name) const {
    return {*top_, inner_ / name, shown_ / name};
  }
  HostPath parent() const { return {*top_, inner_.parent_path(), shown_.parent_path()}; }
  /// Empty for the folder itself.
  std::string name() const { return inner_.filename(); }
  const Path& shown() const { return shown_; }

  /// Follows only those links that stay in the folder.
  Result<Fd> open(int flags) const;
  /// Opens it as a folder, which is made if it is missing, as are those above it.
  Result<Fd> make_folder() const;

 private:
  const Fd* top_;
  Path inner_;
  Path shown_;
};

class HostFolders {
 public:
  static Result<HostFolders> open(const std::vector<std::string>& paths);

  bool empty() const { return folders_.empty(); }
  /// For a model to read.
  std::string names() const;
  /// A relative path starts in the first folder.
  Result<HostPath> locate(const std::string& path) const;

 private:
  struct Folder {
    /// As it was given, and without links.
    Path given;
    Path real;
    Fd top;
  };

  std::vector<Folder> folders_;
};

}  // namespace unclone::cli::mcp
