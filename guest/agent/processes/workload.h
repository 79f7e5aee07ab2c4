// The cgroups that hold every process but the agent.
#pragma once

#include <sys/types.h>

#include "agent/processes/group.h"
#include "agent/processes/limits.h"
#include "renew/census.h"

namespace unclone::agent {

/// Its main group is the root of the guest's cgroup namespace: the workload may make groups of its
/// own below it, sees none outside it to move to, and cannot change its limits. While that group is
/// crowded, new commands start in a rescue group beside it, with room and a share of the CPU.
class Workload {
 public:
  /// Also mounts the workload's view at /sys/fs/cgroup.
  static Result<Workload> create();

  enum class Location : std::uint8_t { inside, beside, restartable };

  /// Like fork, but the child starts life in that place. The restartable ones have a group of their
  /// own inside, which none of their descendants leaves by accident.
  Result<pid_t> fork(Location place);

  /// Forks, and returns true in PID 1, which has then become the workload's first process. The
  /// child goes on as the agent.
  Result<bool> give_up_first_pid();

  Result<std::set<pid_t>> restartable() const;
  /// False if none was ever started.
  Result<bool> end_restartable(Deadline deadline);

  /// Freezes the groups, and returns who is in them. If that is not done in time, they thaw.
  Result<renew::Census> freeze(Deadline deadline);
  Result<void> thaw();
  /// Lets the frozen groups run for that long. If they do not freeze again in time, they thaw.
  Result<void> run_for(Milliseconds time, Deadline deadline);
  bool frozen() const { return frozen_; }

  Result<void> kill_all(Deadline deadline) const;

 private:
  Workload() = default;
  Result<void> make_namespace();
  Result<pid_t> fork_into(const Group& group) const;
  Result<pid_t> fork_command();
  Result<void> take_in(const std::string& pid);
  Result<void> set_freezers(std::string_view state) const;
  Result<void> wait_until_frozen(Deadline deadline) const;
  Result<void> freeze_groups(Deadline deadline, bool may_run);
  Result<renew::Census> freeze_everyone(Deadline deadline);
  void leave_agent_behind() const;

  Group top_;
  Group main_;
  Group rescue_;
  Group restartable_;
  /// Where commands start. The main group hands controllers down, so it can hold no process itself.
  Group commands_;
  Limits limits_;
  Fd namespace_;
  Fd freezer_;
  bool frozen_ = false;
  bool has_rescued_ = false;
  bool has_init_ = false;
};

}  // namespace unclone::agent
