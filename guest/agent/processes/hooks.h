// The users' own executables that run before a capture and after a restore.
#pragma once

#include "agent/processes/process_table.h"

namespace unclone::agent {

class Hooks {
 public:
  /// The executables in `folder`, in order of name. A missing folder has none.
  static Hooks find(const Path& folder);

  bool empty() const { return paths_.empty(); }

  /// Runs them one after the other as root, beside the workload, and stops at the first that fails
  /// or is still running at the deadline. Meanwhile the output of `processes` is taken, so that a
  /// program which a hook waits for does not wait for the agent.
  Result<void> run(Workload& workload, ProcessTable& processes,
                   std::span<const std::string> environment, Deadline deadline) const;

 private:
  std::vector<Path> paths_;
};

}  // namespace unclone::agent
