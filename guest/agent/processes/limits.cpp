#include "agent/processes/limits.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <csignal>

#include "base/io/file.h"
#include "base/text/kernel_tables.h"

namespace unclone::agent {
namespace {

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20;
/// The kernel's own limit is a task for every 128 KiB, which leaves room above the workload's.
constexpr std::uint64_t kMemoryPerTask = std::uint64_t{256} << 10;
constexpr std::uint64_t kMostTasks = std::uint64_t{1} << 20;
/// Enough for a shell and a tool.
constexpr std::uint64_t kLeastForCommand = 8 * kMebibyte;

std::uint64_t figure_in(std::string_view table, std::string_view name) {
  return number_after(table, name).value_or(0);
}

}  // namespace

Result<Limits> Limits::impose(const Group& workload, const Group& rescue) {
  const std::uint64_t available = figure_in(TRY(read_file("/proc/meminfo")), "MemAvailable:") << 10;
  Limits limits;
  limits.reserve_ =
      std::min(std::clamp(available / 16, 12 * kMebibyte, 256 * kMebibyte), available / 2);
  limits.memory_ = available - limits.reserve_;
  limits.tasks_ = std::min(limits.memory_ / kMemoryPerTask, kMostTasks);
  TRY(workload.write("memory.max", std::to_string(limits.memory_)));
  TRY(workload.write("pids.max", std::to_string(limits.tasks_)));
  TRY(rescue.write("pids.max", std::to_string(limits.tasks_ / 4)));
  // A limit for each user would also refuse that user's command in the rescue group.
  const rlimit none{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  if (::setrlimit(RLIMIT_NPROC, &none) != 0) return fail_errno("lift the limit on processes");
  return limits;
}

Result<std::uint64_t> Limits::memory_left(const Group& workload) const {
  const std::string usage = TRY(workload.read("memory.stat"));
  const std::uint64_t with_cache = memory_ + figure_in(usage, "active_file") +
                                   figure_in(usage, "inactive_file") +
                                   figure_in(usage, "slab_reclaimable");
  return with_cache - std::min(with_cache, TRY(workload.read_number("memory.current")));
}

bool Limits::is_crowded(const Group& workload) const {
  struct sysinfo guest{};
  ::sysinfo(&guest);
  // Half, as a bomb's count goes up and down, and by then it has taken the CPU too. The guest's
  // count has only 16 bits.
  const std::uint64_t many = tasks_ / 2;
  if ((guest.procs > many || tasks_ > UINT16_MAX) &&
      workload.read_number("pids.current").value_or(0) > many) {
    return true;
  }
  return guest.freeram * guest.mem_unit < (2 * reserve_) + (guest.totalram * guest.mem_unit / 8) &&
         memory_left(workload).value_or(memory_) < kLeastForCommand;
}

Result<void> Limits::make_room(const Group& workload, const Group& rescue) const {
  const std::uint64_t share = TRY(memory_left(workload)) + (reserve_ / 4 * 3);
  // Less than it holds would kill the commands that came before.
  return rescue.write("memory.max",
                      std::to_string(std::max(share, TRY(rescue.read_number("memory.current")))));
}

Result<void> take_priority() {
  const sched_param highest{.sched_priority = ::sched_get_priority_max(SCHED_FIFO)};
  if (::sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &highest) != 0) {
    return fail_errno("raise the agent's priority");
  }
  return {};
}

void share_processor(const std::function<void()>& work) {
  const sched_param ordinary{};
  ::sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &ordinary);
  work();
  best_effort(take_priority());
}

void become_ordinary() {
  const sigset_t none{};
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  // A real-time thread that never sleeps would keep the CPU even from the agent, and from every
  // new command. The kernel kills its process after this many microseconds.
  constexpr rlim_t kLongestRun = 2'000'000;
  const rlimit run{.rlim_cur = kLongestRun, .rlim_max = kLongestRun};
  ::setrlimit(RLIMIT_RTTIME, &run);
}

}  // namespace unclone::agent
