#include "agent/processes/workload.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "agent/heap.h"
#include "agent/processes/waiting_threads.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "wire/processes.h"

namespace unclone::agent {
namespace {

constexpr const char* kMembers = "cgroup.procs";
constexpr const char* kFreezer = "cgroup.freeze";
constexpr const char* kCommandsGroup = "commands";
constexpr const char* kHandedDown = "cgroup.subtree_control";
constexpr const char* kOwnNamespace = "/proc/self/ns/cgroup";
constexpr const char* kOwnOomScore = "/proc/self/oom_score_adj";

}  // namespace

Result<Workload> Workload::create() {
  const Path top = "/cgroup";
  TRY(make_folders(top));
  // With nsdelegate, the limits and the freezer of a namespace's root are read-only inside it.
  if (::mount("cgroup2", top.c_str(), "cgroup2", 0, "nsdelegate") != 0) {
    return fail_errno("mount the cgroups");
  }
  Workload workload;
  workload.top_ = Group(TRY(Fd::open(top, O_RDONLY | O_DIRECTORY)));
  TRY(workload.top_.write(kHandedDown, "+cpu +memory +pids"));
  // Only the workload's own groups use these, and a kernel may lack them.
  for (const char* more : {"+cpuset", "+io"}) best_effort(workload.top_.write(kHandedDown, more));
  workload.main_ = TRY(workload.top_.child("workload"));
  workload.rescue_ = TRY(workload.top_.child("rescue"));
  workload.freezer_ = TRY(workload.main_.open(kFreezer, O_WRONLY));
  workload.limits_ = TRY(Limits::impose(workload.main_, workload.rescue_));
  TRY(workload.make_namespace());
  // As systemd leaves them on a machine that has just booted.
  TRY(workload.main_.write(kHandedDown, "+memory +pids"));
  workload.commands_ = TRY(workload.main_.child(kCommandsGroup));
  return workload;
}

/// A namespace is rooted where its maker is, so the agent steps inside for a moment.
Result<void> Workload::make_namespace() {
  const Fd outer = TRY(Fd::open(kOwnNamespace, O_RDONLY));
  TRY(main_.write(kMembers, "1"));
  if (::unshare(CLONE_NEWCGROUP) != 0) return fail_errno("make a cgroup namespace");
  namespace_ = TRY(Fd::open(kOwnNamespace, O_RDONLY));
  if (::mount("cgroup2", "/sys/fs/cgroup", "cgroup2", MS_NOSUID | MS_NODEV | MS_NOEXEC, "") != 0) {
    return fail_errno("mount the workload's cgroups");
  }
  if (::setns(outer.get(), CLONE_NEWCGROUP) != 0) return fail_errno("leave the cgroup namespace");
  return top_.write(kMembers, "1");
}

Result<std::set<pid_t>> Workload::restartable() const {
  std::set<pid_t> pids;
  if (!restartable_) return pids;
  // The workload may have removed the group, once it was empty.
  const std::string listing = restartable_.read(kMembers).value_or("");
  for (const std::string_view pid : split(listing, '\n')) {
    pids.insert(parse_number<pid_t>(pid).value_or(0));
  }
  return pids;
}

Result<bool> Workload::end_restartable(Deadline deadline) {
  const Group group = std::exchange(restartable_, {});
  if (!group || !group.open(kMembers, O_RDONLY)) return false;
  // By then their ports are free for their successors.
  TRY(about("cannot end the processes that restart", group.kill(deadline)));
  // Some kernels kill a process that is cloned into a group that was ever killed.
  ::unlinkat(main_.folder().get(), wire::kRestartableGroup, AT_REMOVEDIR);
  return true;
}

void Workload::leave_agent_behind() const {
  if (::setns(namespace_.get(), CLONE_NEWCGROUP) != 0) ::_exit(126);
  if (has_init_) best_effort(write_file(kOwnOomScore, "0"));
  become_ordinary();
}

Result<pid_t> Workload::fork_into(const Group& group) const {
  clone_args arguments{};
  arguments.flags = CLONE_INTO_CGROUP;
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = group.folder().get();
  const long pid = ::syscall(SYS_clone3, &arguments, sizeof arguments);
  if (pid < 0) return fail_errno("start a process");
  if (pid == 0) {
    leave_heap_alone();
    leave_agent_behind();
  }
  return static_cast<pid_t>(pid);
}

Result<pid_t> Workload::fork_command() {
  if (limits_.is_crowded(main_)) {
    TRY(limits_.make_room(main_, rescue_));
    has_rescued_ = true;
    return fork_into(rescue_);
  }
  // What was started there may grow again, now that there is room.
  if (has_rescued_) TRY(limits_.make_room(main_, rescue_));
  if (Result<pid_t> pid = fork_into(commands_)) return pid;
  // The workload has removed the group.
  commands_ = TRY(main_.child(kCommandsGroup));
  return fork_into(commands_);
}

Result<pid_t> Workload::fork(Location place) {
  if (place == Location::beside) return fork_into(top_);
  if (frozen_) return fail(Fault::conflict, "the workload is frozen");
  if (place == Location::inside) return fork_command();
  if (!restartable_) restartable_ = TRY(main_.child(wire::kRestartableGroup));
  return fork_into(restartable_);
}

Result<bool> Workload::give_up_first_pid() {
  // From this group, systemd takes the one above it for its root.
  const Group own = TRY(main_.child("init.scope"));
  // The agent is forked outside, and PID 1 moves in afterwards.
  const pid_t agent = ::fork();
  if (agent < 0) return fail_errno("fork the agent");
  if (agent != 0) {
    const sched_param ordinary{};
    // No process may run where a freeze would miss it. The kernel's panic is the report.
    if (!own.write(kMembers, "1") || ::sched_setscheduler(0, SCHED_OTHER, &ordinary) != 0) {
      ::_exit(1);
    }
    leave_agent_behind();
    return true;
  }
  // What PID 1 has by nature: no signal is fatal, the OOM killer passes it over, and it adopts the
  // orphans of its commands.
  has_init_ = true;
  sigset_t all{};
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_NAME, "unclone-agent");
  TRY(write_file(kOwnOomScore, "-1000"));
  TRY(take_priority());
  return false;
}

Result<renew::Census> Workload::freeze(Deadline deadline) {
  Result<renew::Census> census = freeze_everyone(deadline);
  if (!census) best_effort(thaw());
  return about("cannot freeze the workload", std::move(census));
}

Result<void> Workload::take_in(const std::string& pid) {
  if (::kill(parse_number<pid_t>(pid).value_or(1), 0) != 0) return {};
  commands_ = TRY(main_.child(kCommandsGroup));
  return commands_.write(kMembers, pid);
}

Result<void> Workload::run_for(Milliseconds time, Deadline deadline) {
  TRY(thaw());
  std::this_thread::sleep_for(time);
  frozen_ = true;
  const Result<void> frozen = freeze_groups(deadline, true);
  if (!frozen) best_effort(thaw());
  return about("cannot freeze the workload", frozen);
}

Result<void> Workload::set_freezers(std::string_view state) const {
  TRY(freezer_.write_at(0, state));
  return has_rescued_ ? rescue_.write(kFreezer, state) : Result<void>();
}

Result<void> Workload::wait_until_frozen(Deadline deadline) const {
  TRY(main_.wait_for("frozen 1", deadline));
  return has_rescued_ ? rescue_.wait_for("frozen 1", deadline) : Result<void>();
}

Result<void> Workload::freeze_groups(Deadline deadline, bool may_run) {
  WaitingThreads waiting;
  TRY(set_freezers("1"));
  while (!wait_until_frozen(10ms)) {
    if (deadline.passed()) return stuck_in_kernel();
    const std::optional<Milliseconds> turn = may_run ? waiting.hold() : std::nullopt;
    if (!turn) continue;
    TRY(set_freezers("0"));
    std::this_thread::sleep_for(*turn);
    TRY(set_freezers("1"));
  }
  // They go from their debugger's stop straight to the freezer's.
  return waiting.let_go() ? wait_until_frozen(deadline) : Result<void>();
}

Result<renew::Census> Workload::freeze_everyone(Deadline deadline) {
  // One that is frozen already may not have been renewed yet.
  const bool may_run = !std::exchange(frozen_, true);
  for (;;) {
    TRY(freeze_groups(deadline, may_run));
    // The kernel starts its helpers, such as a core dump's handler, outside the groups.
    const std::string listing = TRY(top_.read(kMembers));
    const std::vector<std::string_view> outsiders = split(listing, '\n');
    renew::Census census = TRY(renew::take_census());
    bool all_inside = true;
    for (const renew::UserProcess& process : census) {
      const std::string pid = std::to_string(process.pid);
      if (std::ranges::count(outsiders, pid) == 0) continue;
      best_effort(take_in(pid));
      all_inside = false;
    }
    // One that was born during the census is in no listing so far.
    const std::string later = TRY(top_.read(kMembers));
    const auto was_listed = [&](std::string_view pid) {
      return std::ranges::count(outsiders, pid) != 0;
    };
    if (all_inside && std::ranges::all_of(split(later, '\n'), was_listed)) return census;
    if (deadline.passed()) return fail(Fault::timeout, "processes keep starting outside it");
  }
}

Result<void> Workload::thaw() {
  TRY(set_freezers("0"));
  frozen_ = false;
  return {};
}

Result<void> Workload::kill_all(Deadline deadline) const {
  TRY(about("cannot end the workload", main_.kill(deadline)));
  return about("cannot end the workload", rescue_.kill(deadline));
}

}  // namespace unclone::agent
