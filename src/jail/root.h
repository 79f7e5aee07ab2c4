// A cell's root: a read-only tmpfs, with the files that it needs mounted on it one by one.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/secret.h"
#include "jail/needs.h"

namespace unclone::jail {

class Root {
 public:
  /// Also opens the files to the user `id`. Without one, the cell has our user, in a user
  /// namespace.
  static Result<Root> plan(const Needs& needs, std::optional<std::uint32_t> id);

  /// Builds it and moves in, with system calls alone. The caller must be in new mount and PID
  /// namespaces. Returns null, or what it could not do.
  const char* enter() const;

 private:
  struct File {
    Path source;
    /// Relative to the new root.
    Path place;
    dev_t device = 0;
  };
  struct Copy {
    Path place;
    Secret content;
  };
  struct MemoryFolder {
    Path place;
    unsigned long flags = 0;
    std::string options;
  };

  Result<void> add_installed(const std::vector<Path>& installed, bool for_another_user);
  void add(std::vector<File>& mounts, const Path& source);
  void add_memory_folder(const Path& path, unsigned long flags, std::string options);
  Path make_way(const Path& path);
  bool lay_out() const;

  /// Parents sort before their children.
  std::set<Path> folders_ = {"proc"};
  std::vector<File> read_only_;
  std::vector<File> writable_;
  std::vector<File> devices_;
  std::vector<File> links_;
  std::vector<Copy> copies_;
  std::vector<MemoryFolder> memory_folders_;
  bool runs_what_it_writes_ = false;
};

/// Changes the owner of a file, or of a folder and all in it. It follows no link.
Result<void> give_away(const Path& path, uid_t user, gid_t group);

}  // namespace unclone::jail
