#include "sandbox/warm_up.h"

#include "base/io/wait.h"
#include "base/text/kernel_tables.h"
#include "base/text/units.h"
#include "sandbox/systemd.h"
#include "vm/command.h"
#include "vm/files.h"
#include "vm/trust.h"
#include "wire/image.h"

namespace unclone::sandbox {
namespace {

constexpr Milliseconds kBetweenChecks = 200ms;
constexpr const char* kWorkloadGroup = "/sys/fs/cgroup";

/// The commands that were started, by the agent's number for them.
using Started = std::map<std::uint32_t, image::Start>;

/// As the image's user.
wire::StartProcess command_of(const std::string& script,
                              const std::vector<std::string>& arguments) {
  return {.arguments = arguments.empty() ? vm::shell_command(script).arguments : arguments};
}

/// Those that may fail are looked at only if `may_fail`, and then the others are not.
Result<void> check_none_failed(const vm::Guest& guest, const Started& started,
                               bool may_fail = false) {
  if (started.empty()) return {};
  for (const wire::ProcessInfo& process : TRY(guest.call(wire::ListProcesses{})).processes) {
    if (!started.contains(process.id) || !process.exit || process.exit->status == 0) continue;
    const image::Start& start = started.at(process.id);
    if (start.may_fail != may_fail) continue;
    vm::Transcript transcript;
    const wire::Exit exit = TRY(vm::follow(guest, process.id, vm::kCallTimeout, transcript.sink()));
    return about(fmt::format("the start command `{}`", printable(start.command)),
                 vm::require_success(exit, transcript));
  }
  return {};
}

/// `plan` is a recipe, or what it said about its clones.
Result<void> wait_until_ready(const vm::Guest& guest, const auto& plan, const Started& started,
                              bool may_fail = false) {
  const Milliseconds timeout(plan.ready_timeout_ms);
  const Deadline deadline = timeout;
  for (;;) {
    wire::StartProcess check = command_of(plan.ready, plan.ready_arguments);
    check.timeout_ms = std::max(deadline.left(), 1ms).count();
    vm::Transcript transcript;
    const wire::Exit exit =
        TRY(vm::run_command(guest, check, deadline.left() + vm::kCallTimeout, transcript.sink()));
    TRY(check_none_failed(guest, started, may_fail));
    if (exit.status == 0) return {};
    if (deadline.left() < 2 * kBetweenChecks) {
      return fail(Fault::timeout, "not ready after {}: `{}` {}{}", format_duration(timeout),
                  printable(plan.ready),
                  exit.timed_out ? "did not end" : fmt::format("exits with status {}", exit.status),
                  quote_tail(transcript.text, 10));
    }
    TRY(back_off(kBetweenChecks));
  }
}

Result<std::chrono::microseconds> cpu_time_of(const vm::Guest& guest, const Path& group) {
  const std::string statistics = TRY(vm::get_bytes(guest, group / "cpu.stat", kMiB));
  constexpr std::uint64_t kWrap = 1ULL << 62;  // The guest chose it, and a difference must fit.
  return std::chrono::microseconds(number_after(statistics, "usage_usec").value_or(0) % kWrap);
}

/// A process that is never idle is no error: it is captured as it is.
Result<void> wait_until_idle(const vm::Guest& guest, const Path& group, const Started& started) {
  std::chrono::microseconds before = TRY(cpu_time_of(guest, group));
  for (const Deadline deadline = 10s; !deadline.passed();) {
    TRY(back_off(kBetweenChecks));
    const std::chrono::microseconds now = TRY(cpu_time_of(guest, group));
    if (now - std::exchange(before, now) < kBetweenChecks / 20) break;
  }
  return check_none_failed(guest, started);
}

Result<Started> start_all(const vm::Guest& guest, std::span<const image::Start> starts) {
  Started started;
  for (const image::Start& start : starts) {
    wire::StartProcess command = command_of(start.command, start.arguments);
    if (!guest.blueprint.authority.empty())
      command.environment = vm::trust_variables(guest.blueprint);
    command.user = start.user;
    command.directory = start.directory;
    command.restartable = start.restart;
    command.keeps_running = start.keeps_running;
    started.emplace(TRY(guest.call(command)).id, start);
  }
  return started;
}

Result<void> apply_image(const vm::Guest& guest, const image::Recipe& recipe,
                         const Progress& progress) {
  if (!recipe.init.empty()) progress(Tell::step, "starting the init: " + join(recipe.init, " "));
  TRY(guest.call(wire::ApplyImage{recipe.user, recipe.directory, recipe.init}));
  if (recipe.init.empty()) return {};
  // The init may be a script that ends by executing systemd.
  if (!TRY(runs_systemd(guest))) TRY(wait_until_idle(guest, kWorkloadGroup, {}));
  if (!TRY(runs_systemd(guest))) return {};
  return wait_for_systemd(guest, Milliseconds(recipe.ready_timeout_ms), progress);
}

Result<void> start_anew(const vm::Guest& guest, const catalog::OnClone& plan) {
  if (plan.systemd) TRY(renew_systemd(guest));
  if (plan.restarts.empty()) return {};
  const Started started = TRY(start_all(guest, plan.restarts));
  return plan.ready.empty()
             ? wait_until_idle(guest, Path(kWorkloadGroup) / wire::kRestartableGroup, started)
             : wait_until_ready(guest, plan, started);
}

}  // namespace

Result<void> warm_up(vm::Guest& guest, const image::Recipe& recipe, const Progress& progress) {
  TRY(apply_image(guest, recipe, progress));
  for (const image::Start& start : recipe.starts)
    progress(Tell::step, "starting: " + start.command);
  const Started started = TRY(start_all(guest, recipe.starts));
  Result<void> optional;
  if (recipe.docker.checks_health) {
    optional = wait_until_ready(guest, recipe, started, true);
  } else {
    if (!recipe.ready.empty()) {
      TRY(wait_until_ready(guest, recipe, started));
    } else if (!started.empty()) {
      TRY(wait_until_idle(guest, kWorkloadGroup, started));
    }
    optional = check_none_failed(guest, started, true);
  }
  if (!optional) {
    const Fault fault = optional.error().fault;
    if (fault != Fault::failed && fault != Fault::timeout) return optional;
    // The other lines quote what it printed, which nothing here would mask.
    progress(Tell::warning, first_line(optional.error().message) + "; going on without it");
  }
  guest.blueprint.on_clone.systemd = !recipe.init.empty() && TRY(runs_systemd(guest));
  return {};
}

void start_processes_after_boot(vm::Guest& guest) {
  const Result<void> started = warm_up(guest, guest.blueprint.start_up.value_or(image::Recipe()),
                                       [](Tell /*kind*/, std::string_view /*text*/) {});
  if (started) return;
  // The other lines quote what the processes printed, and the notice is stored.
  guest.boot_notice +=
      "; its template's processes did not come up: " + first_line(started.error().message);
}

Result<void> restart_processes(const vm::Guest& guest) {
  Result<void> outcome = start_anew(guest, guest.blueprint.on_clone);
  if (!outcome) outcome.error().fault = Fault::failed;
  return about("the clone's new processes", std::move(outcome));
}

}  // namespace unclone::sandbox
