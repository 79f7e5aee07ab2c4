#include "base/process/time_slice.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace unclone {
namespace {

/// The first version of sched_attr, which glibc lacks before 2.41.
struct Scheduling {
  std::uint32_t size, policy;
  std::uint64_t flags;
  std::int32_t nice;
  std::uint32_t priority;
  std::uint64_t runtime, deadline, period;
};

}  // namespace

void ask_for_time_slice(std::chrono::nanoseconds slice) {
  Scheduling own{};
  if (::syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 || own.policy != SCHED_OTHER)
    return;
  own.runtime = slice.count();
  ::syscall(SYS_sched_setattr, 0, &own, 0);
}

}  // namespace unclone
