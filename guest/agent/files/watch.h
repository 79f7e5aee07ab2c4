// The changes under one path, through inotify.
#pragma once

#include <map>

#include "agent/account.h"
#include "base/io/fd.h"
#include "wire/files.h"

namespace unclone::agent {

/// Changes wait in the kernel's queue until they are taken. If it overflows, one change says so.
class Watch {
 public:
  static Result<Watch> start(const wire::StartWatch& request);

  const Fd& events() const { return events_; }
  wire::Changes take_changes();

 private:
  Watch(Fd events, Account account, bool recursive)
      : events_(std::move(events)), account_(std::move(account)), recursive_(recursive) {}

  Result<void> add(const Path& path);
  /// Adds the folders below `path`, and returns all that is in them.
  Result<std::vector<Path>> add_below(const Path& path);
  /// A watched file is gone. If another has taken its place, as after an upload, that is watched.
  bool follow_successor(int number);

  Fd events_;
  Account account_;
  bool recursive_;
  std::map<int, Path> paths_;
};

}  // namespace unclone::agent
