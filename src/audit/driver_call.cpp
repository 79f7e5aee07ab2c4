#include "audit/driver_call.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/io/wait.h"
#include "base/process/child.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace unclone::audit {
namespace {

constexpr std::size_t kMostOutput = 256 * kKiB;
constexpr std::size_t kComplaintsKept = 8 * kKiB;
constexpr Milliseconds kTimeAfterStop = 30s;

/// Takes what is in the pipe now, and no more than a little over the limit.
void drain(Fd& pipe, std::string& text) {
  std::array<char, 16384> buffer{};
  while (pipe && text.size() <= kMostOutput) {
    const ssize_t got = ::read(pipe.get(), buffer.data(), buffer.size());
    if (got == 0) pipe = Fd();
    if (got <= 0) return;
    text.append(buffer.data(), got);
  }
}

class CallUnderWay {
 public:
  explicit CallUnderWay(const DriverCall& call) : call_(&call), deadline_(call.timeout) {}

  DriverReply run() {
    Result<Child> child = start();
    if (!child) return {.outcome = Failure(child.error())};
    Result<void> outcome = read_until_end(*child);
    const bool was_cut_short = !outcome;
    if (was_cut_short) {
      child->stop(2s);
    } else {
      outcome = reap(*child);
    }
    if (!outcome) outcome.error().message += quote_tail(complaints_, 8);
    return {std::move(output_), std::move(outcome), was_cut_short};
  }

 private:
  Result<Child> start() {
    // A file, so that a driver which does not read holds nobody up.
    const Fd input(::memfd_create("input", MFD_CLOEXEC));
    if (!input) return fail_errno("make a driver's input");
    TRY(input.write_at(0, call_->input));
    Pipe out = TRY(Pipe::create());
    Pipe err = TRY(Pipe::create());
    out_ = std::move(out.read_end);
    err_ = std::move(err.read_end);
    set_nonblocking(out_);
    set_nonblocking(err_);
    return Child::spawn(
        {.arguments = call_->arguments,
         .descriptors = {{0, input.get()}, {1, out.write_end.get()}, {2, err.write_end.get()}},
         .orphan_signal = SIGTERM});
  }

  /// The call ends with its process: something that it leaves running may hold the pipes for good.
  Result<void> read_until_end(const Child& child) {
    for (;;) {
      std::array fds = {pollfd{child.exit_event().get(), POLLIN, 0}, pollfd{out_.get(), POLLIN, 0},
                        pollfd{err_.get(), POLLIN, 0}};
      TRY(wait(fds));
      drain(out_, output_);
      drain(err_, complaints_);
      complaints_.erase(0, complaints_.size() - std::min(complaints_.size(), kComplaintsKept));
      if (output_.size() > kMostOutput) {
        return fail(Fault::failed, "it printed more than {}", format_size(kMostOutput));
      }
      if (fds[0].revents != 0) return {};
      if (deadline_.passed()) {
        return fail(Fault::failed, "it did not end within {}",
                    format_duration(is_hurried_ ? kTimeAfterStop : call_->timeout));
      }
    }
  }

  Result<void> wait(std::span<pollfd> fds) {
    if (stop_signal() == 0) {
      best_effort(wait_for_any(fds, deadline_, "the driver"));
      return {};
    }
    if (!call_->outlasts_stop) return check_interrupted();
    if (deadline_.left() > kTimeAfterStop) {
      deadline_ = kTimeAfterStop;
      is_hurried_ = true;
    }
    ::poll(fds.data(), fds.size(), deadline_.poll_timeout());
    return {};
  }

  /// Child::wait would fail after a stop signal.
  static Result<void> reap(Child& child) {
    int status = 0;
    if (::waitpid(child.pid(), &status, 0) < 0) return fail_errno("wait for the driver");
    child.release();
    if (WIFSIGNALED(status)) return fail(Fault::failed, "signal {} ended it", WTERMSIG(status));
    if (status != 0) return fail(Fault::failed, "it exited with status {}", WEXITSTATUS(status));
    return {};
  }

  const DriverCall* call_;
  Deadline deadline_;
  bool is_hurried_ = false;
  Fd out_;
  Fd err_;
  std::string output_;
  std::string complaints_;
};

}  // namespace

DriverReply call_driver(const DriverCall& call) {
  return CallUnderWay(call).run();
}

}  // namespace unclone::audit
