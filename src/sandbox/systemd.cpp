#include "sandbox/systemd.h"

#include "base/io/wait.h"
#include "base/text/units.h"
#include "vm/command.h"
#include "wire/files.h"
#include "wire/image.h"

namespace unclone::sandbox {
namespace {

struct Answer {
  wire::Exit exit;
  vm::Transcript transcript;
};

Result<Answer> systemctl(const vm::Guest& guest, std::vector<std::string> arguments,
                         Deadline deadline) {
  arguments.insert(arguments.begin(), "systemctl");
  // The template's PATH may lack it.
  wire::StartProcess command{.arguments = std::move(arguments),
                             .environment = {"PATH=/usr/bin:/bin"},
                             .user = wire::kRoot};
  command.timeout_ms = std::max(deadline.left(), 1ms).count();
  Answer answer;
  answer.exit = TRY(vm::run_command(guest, command, deadline.left() + vm::kCallTimeout,
                                    answer.transcript.sink()));
  return answer;
}

/// Returns whether no unit has failed. While systemd starts, nobody answers on its socket.
Result<bool> wait_until_up(const vm::Guest& guest, Milliseconds timeout) {
  for (const Deadline deadline = timeout;;) {
    const Answer answer = TRY(systemctl(guest, {"is-system-running", "--wait"}, deadline));
    if (answer.exit.status == 0) return true;
    if (answer.transcript.text.find("degraded") != std::string::npos) return false;
    if (answer.exit.status == 127) TRY(vm::require_success(answer.exit, answer.transcript));
    if (deadline.passed()) {
      const Answer jobs = TRY(systemctl(guest, {"list-jobs", "--no-legend"}, 20s));
      return fail(Fault::timeout, "it has not finished starting after {}{}",
                  format_duration(timeout), quote_tail(jobs.transcript.text, 10));
    }
    TRY(back_off(100ms));
  }
}

}  // namespace

Result<bool> runs_systemd(const vm::Guest& guest) {
  const wire::FileInfo program = TRY(guest.call(wire::StatFile{{"/proc/1/exe", wire::kRoot}}));
  return program.link_target.ends_with("/systemd");
}

Result<void> wait_for_systemd(const vm::Guest& guest, Milliseconds timeout,
                              const Progress& progress) {
  if (TRY(about("systemd", wait_until_up(guest, timeout)))) return {};
  const Answer failed =
      TRY(systemctl(guest, {"--failed", "--no-legend", "--plain"}, vm::kCallTimeout));
  progress(Tell::step, "systemd has units that failed:" + quote_tail(failed.transcript.text, 10));
  return {};
}

Result<void> renew_systemd(const vm::Guest& guest) {
  constexpr int kNoSuchUnit = 5;
  const Answer started = TRY(systemctl(guest, {"daemon-reexec"}, vm::kCallTimeout));
  TRY(about("systemctl daemon-reexec", vm::require_success(started.exit, started.transcript)));
  // That returns as the old systemd hangs up, which is before the new one listens.
  for (const Deadline deadline = vm::kCallTimeout;;) {
    const Answer journal =
        TRY(systemctl(guest, {"try-restart", "systemd-journald.service"}, deadline));
    if (journal.exit.status == 0 || journal.exit.status == kNoSuchUnit) return {};
    if (deadline.passed()) {
      return about("restarting journald", vm::require_success(journal.exit, journal.transcript));
    }
    TRY(back_off(100ms));
  }
}

}  // namespace unclone::sandbox
