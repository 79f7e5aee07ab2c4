#include "base/io/wait.h"

#include <sys/eventfd.h>

#include <atomic>
#include <csignal>
#include <vector>

namespace unclone {
namespace {

// NOLINTBEGIN(*-avoid-non-const-global-variables): a signal handler can reach nothing else
std::atomic<int> received_signal = 0;
std::atomic<int> stop_event = -1;
// NOLINTEND(*-avoid-non-const-global-variables)

void on_stop_signal(int number) {
  const int saved = errno;
  received_signal = number;
  ::eventfd_write(stop_event, 1);
  errno = saved;
}

}  // namespace

void catch_stop_signals() {
  if (stop_event < 0) stop_event = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction previous{};
    ::sigaction(number, nullptr, &previous);
    const bool under_nohup = number == SIGHUP && previous.sa_handler == SIG_IGN;
    if (!under_nohup) ::sigaction(number, &action, nullptr);
  }
  action.sa_handler = SIG_IGN;
  for (const int number : {SIGPIPE, SIGXFSZ}) ::sigaction(number, &action, nullptr);
}

int stop_signal() {
  return received_signal;
}

Result<void> check_interrupted() {
  if (received_signal != 0) return fail(Fault::interrupted, "interrupted");
  return {};
}

Result<void> wait_for_any(std::span<pollfd> fds, Deadline deadline, std::string_view what) {
  std::vector<pollfd> all(fds.begin(), fds.end());
  all.push_back({stop_event, POLLIN, 0});
  for (;;) {
    const int ready = ::poll(all.data(), all.size(), deadline.poll_timeout());
    if (ready < 0 && errno != EINTR) return fail_errno("wait for {}", what);
    TRY(check_interrupted());
    if (ready > 0) break;
    if (deadline.passed()) return fail(Fault::timeout, "timed out waiting for {}", what);
  }
  std::copy_n(all.begin(), fds.size(), fds.begin());
  return {};
}

Result<void> wait_readable(const Fd& fd, Deadline deadline, std::string_view what) {
  pollfd entry{fd.get(), POLLIN, 0};
  return wait_for_any({&entry, 1}, deadline, what);
}

Result<void> back_off(Milliseconds duration) {
  best_effort(wait_for_any({}, duration, "time to pass"));
  return check_interrupted();
}

}  // namespace unclone
