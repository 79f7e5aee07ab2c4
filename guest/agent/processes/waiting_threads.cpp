#include "agent/processes/waiting_threads.h"

#include <algorithm>
#include <bit>

#include "inspect/served_files.h"
#include "renew/census.h"

namespace unclone::agent {
namespace {

std::vector<pid_t> waiting_threads_of(const renew::UserProcess& process) {
  std::vector<pid_t> threads = inspect::threads_of(process.pid);
  std::erase_if(threads, std::not_fn(inspect::waits_in_kernel));
  return threads;
}

}  // namespace

std::optional<Milliseconds> WaitingThreads::hold() {
  if (inspect::served_devices().empty()) return std::nullopt;
  bool any_waits = false;
  for (const renew::UserProcess& process : renew::take_census().value_or(renew::Census())) {
    const std::vector<pid_t> threads = waiting_threads_of(process);
    any_waits = any_waits || !threads.empty();
    // One server may be the client of another.
    if (threads.empty() || inspect::serves_files(process.live_thread)) continue;
    for (const pid_t thread : threads)
      held_.try_emplace(thread, thread, inspect::HeldThread::OnReturn{});
  }
  if (!any_waits) return std::nullopt;
  // A server may need one of those that are held, as sshfs needs ssh.
  ++turns_;
  if (turns_ >= 16 && std::has_single_bit(static_cast<unsigned>(turns_)))
    std::erase_if(held_, [](const auto& entry) { return inspect::is_stopped(entry.first); });
  return 2ms * std::min(turns_, 10);
}

bool WaitingThreads::let_go() {
  return !std::exchange(held_, {}).empty();
}

Failure stuck_in_kernel() {
  for (const renew::UserProcess& process : renew::take_census().value_or(renew::Census())) {
    if (waiting_threads_of(process).empty()) continue;
    return fail(Fault::timeout,
                "{} (PID {}) is stuck in the kernel, as on a file system that does not answer",
                process.program.filename(), process.pid);
  }
  return fail(Fault::timeout, "a process is stuck in the kernel");
}

}  // namespace unclone::agent
