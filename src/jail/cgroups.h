// A cell's cgroups: one with version 2, or one in each hierarchy with version 1.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/io/fd.h"
#include "jail/needs.h"
#include "jail/settings.h"

namespace unclone::jail {

/// Where this process makes cgroups.
struct Hierarchies {
  /// Looked up once.
  static const Hierarchies& of_host();

  bool is_unified = false;
  /// By the controller's name in version 2. Those that cannot be used are missing.
  std::map<std::string, Path> parents;
};

/// "MAJOR:MINOR" of the whole disk that holds a file, if its file system lies directly on one.
std::optional<std::string> disk_under(const Path& path);

/// With its tenant's, if it was the last in that. False while it is in use.
bool remove_cgroup(const Path& folder);

class Cgroups {
 public:
  /// Makes nothing yet.
  Cgroups(const std::string& name, const Needs& needs, const Settings& settings);

  std::vector<Path> folders() const;
  Result<void> create();

  /// For Enclosure::cgroup.
  int birthplace() const { return birthplace_.get(); }
  /// Moves the calling thread in, with system calls alone. Moving one thread, like being born in a
  /// cgroup, spares the wait for an RCU grace period that moving a process costs.
  bool join() const;

 private:
  struct Setting {
    const char* file;
    std::string value;
  };

  std::map<Path, std::vector<Setting>> settings_;
  Fd birthplace_;
  std::vector<Fd> task_lists_;
};

}  // namespace unclone::jail
