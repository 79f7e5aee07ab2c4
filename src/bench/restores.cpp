#include <list>

#include "base/io/wait.h"
#include "bench/first_output.h"
#include "bench/parts.h"
#include "sandbox/boot.h"
#include "sandbox/capture.h"
#include "sandbox/launch.h"

namespace unclone::bench {
namespace {

using snapshots::Snapshot;
using vm::Guest;

/// One warm guest, captured as other stacks would and as Unclone does.
struct Captures {
  Snapshot running;
  Snapshot frozen;
};

/// Records the time from calling `start` to the first output of a command in its guest.
template <class Start>
Result<Guest> time_first_output(Report& report, const std::string& figure, const Start& start) {
  const Clock::time_point begun = Clock::now();
  Guest guest = TRY(start());
  const Clock::time_point answered = TRY(first_output(guest));
  report.record(figure, answered - begun);
  if (guest.start_up.phases().empty()) return guest;
  guest.start_up.mark("command", answered);
  report.record_phases(figure, guest.start_up);
  return guest;
}

Result<Captures> measure_boots(const Plan& plan, std::size_t boots) {
  for (std::size_t boot = 1;; ++boot) {
    plan.vms.progress(Tell::step, fmt::format("cold boot {} of {}", boot, boots));
    Guest guest = TRY(time_first_output(plan.report, "cold_boot", [&] {
      return sandbox::boot_warm(plan.vms, plan.built.content, plan.repository.storage.store());
    }));
    if (boot < boots) continue;
    Captures captures;
    captures.running = TRY(sandbox::capture(plan.vms, guest, {sandbox::Workload::running}));
    captures.frozen = TRY(sandbox::capture(plan.vms, guest));
    return captures;
  }
}

Result<void> measure_clones(const Plan& plan, const Captures& captures) {
  const std::size_t rounds = plan.rounds;
  Report& report = plan.report;
  constexpr std::size_t kIdleClones = 5;
  const auto bare = [&] { return restore_bare(plan.vms, captures.running); };
  const auto safe = [&]() -> Result<Guest> {
    return TRY(sandbox::launch_and_run(plan.vms, captures.frozen, {.use_standbys = true})).guest;
  };
  std::list<std::pair<std::string, Guest>> idle;
  plan.vms.progress(Tell::step,
                    fmt::format("{} bare and {} safe restores, in turns", rounds, rounds));
  for (std::size_t round = 1; round <= rounds; ++round) {
    plan.vms.progress(Tell::detail, fmt::format("round {} of {}", round, rounds));
    idle.emplace_back("bare_memory", TRY(time_first_output(report, "bare_restore", bare)));
    idle.emplace_back("safe_memory", TRY(time_first_output(report, "safe_restore", safe)));
    plan.vms.standbys.wait(vm::kCallTimeout);  // Its start must not slow the baseline.
    if (round + kIdleClones <= rounds) idle.clear();
  }
  report.record("standby_memory", "MiB", static_cast<double>(plan.vms.standbys.memory()) / kMiB);
  plan.vms.standbys.drop_all();
  TRY(back_off(3s));  // "Idle" means this long after the last command.
  for (const auto& [figure, guest] : idle) {
    report.record(figure, "MiB", static_cast<double>(TRY(guest.vm->private_memory())) / kMiB);
  }
  return {};
}

}  // namespace

Result<Snapshot> measure_restores(const Plan& plan) {
  Report& report = plan.report;
  Captures captures = TRY(measure_boots(plan, std::max<std::size_t>(plan.rounds / 10, 1)));
  TRY(measure_clones(plan, captures));
  report.compare("create_vs_bare", "safe_restore", "bare_restore", 1);
  report.compare("create_vs_boot", "safe_restore", "cold_boot", 1.0 / 30);
  report.compare("memory_vs_bare", "safe_memory", "bare_memory", 1);
  return std::move(captures.running);
}

}  // namespace unclone::bench
