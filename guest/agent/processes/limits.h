// How much of the guest the workload may take. The rest is for the agent, the kernel, and the
// command with which a user cleans up.
#pragma once

#include <functional>

#include "agent/processes/group.h"

namespace unclone::agent {

class Limits {
 public:
  /// They follow from the memory that is free now, so this is for the boot.
  static Result<Limits> impose(const Group& workload, const Group& rescue);

  /// Whether a new command might be starved in `workload`. Far from that it is one system call.
  bool is_crowded(const Group& workload) const;
  /// Gives `rescue` what the workload has left, and most of the reserve.
  Result<void> make_room(const Group& workload, const Group& rescue) const;

 private:
  /// What it could still get without a process being killed.
  Result<std::uint64_t> memory_left(const Group& workload) const;

  std::uint64_t memory_ = 0;
  std::uint64_t reserve_ = 0;
  std::uint64_t tasks_ = 0;
};

/// Lets the calling process get ahead of the workload. Its children get no such priority.
Result<void> take_priority();

/// Does long work that the workload should not have to wait for, at the workload's priority.
void share_processor(const std::function<void()>& work);

/// For a process that the agent has just forked: it gives up what only the agent may have.
void become_ordinary();

}  // namespace unclone::agent
