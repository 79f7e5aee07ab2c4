// A cell's root: a read-only tmpfs, with the files that it needs mounted on it one by one.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "jail/needs.h"

namespace unclone::jail {

class Root {
 public:
  /// Also opens the files to the user `id`.
  static Result<Root> plan(const Needs& needs, std::uint32_t id);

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

  Path make_way(const Path& path);
  bool lay_out() const;

  /// Parents sort before their children.
  std::set<Path> folders_ = {"proc"};
  std::vector<File> read_only_;
  std::vector<File> writable_;
  std::vector<File> devices_;
  Path sockets_;
  std::string socket_options_;
};

}  // namespace unclone::jail
