// One cgroup, reached through its descriptor: the guest's root has no path to most of them.
#pragma once

#include <string>

#include "base/deadline.h"
#include "base/io/fd.h"

namespace unclone::agent {

class Group {
 public:
  Group() = default;
  explicit Group(Fd folder) : folder_(std::move(folder)) {}

  explicit operator bool() const { return static_cast<bool>(folder_); }
  const Fd& folder() const { return folder_; }

  /// The group of that name below this one, which is made if it is missing.
  Result<Group> child(const char* name) const;

  Result<Fd> open(const char* file, int flags) const;
  Result<std::string> read(const char* file) const;
  Result<void> write(const char* file, std::string_view text) const;
  Result<std::uint64_t> read_number(const char* file) const;

  /// Waits until cgroup.events has that line.
  Result<void> wait_for(std::string_view state, Deadline deadline) const;
  /// Kills all that is in and below it, and waits until it is gone.
  Result<void> kill(Deadline deadline) const;

 private:
  Fd folder_;
};

}  // namespace unclone::agent
