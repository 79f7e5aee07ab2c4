// The threads of a frozen process, by their IDs in the agent's namespace.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <vector>

#include "inspect/memory_reader.h"

namespace unclone::inspect {

/// Those that have not ended.
std::vector<pid_t> threads_of(pid_t pid);

/// The ID by which the thread knows itself, which differs in a container.
pid_t own_id_of(pid_t thread);

/// By a signal, by a debugger, or by a freezer of the workload's own, as in a paused container.
bool is_stopped(pid_t thread);

/// In a wait that the freezer cannot end.
bool waits_in_kernel(pid_t thread);

/// How long it has been on a processor.
std::chrono::nanoseconds time_run_by(pid_t thread);

struct Standstill {
  /// The number of the system call that it is in or has just left, or -1. A read of
  /// /dev/urandom counts as getrandom.
  long call = -1;
  std::uint64_t stack = 0;
  std::uint64_t instruction = 0;
};

std::optional<Standstill> standstill_of(pid_t thread);

/// The address from which the thread reaches its thread-local variables.
std::optional<std::uint64_t> thread_pointer_of(pid_t thread, const MemoryReader& read);

/// Keeps a frozen thread from running even if its cgroup thaws. It does nothing to a thread that
/// has a debugger, or that waits for the child of a vfork.
class HeldThread {
 public:
  explicit HeldThread(pid_t thread);
  /// For one that waits in the kernel: it is held once it comes back. If this ends before then,
  /// whoever reaps the agent's children must let it go.
  struct OnReturn {};
  HeldThread(pid_t thread, OnReturn tag);
  HeldThread(const HeldThread&) = delete;
  HeldThread& operator=(const HeldThread&) = delete;
  ~HeldThread();

 private:
  bool interrupt(pid_t thread);

  pid_t thread_ = 0;
};

}  // namespace unclone::inspect
