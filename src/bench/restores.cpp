#include "bench/restores.h"

#include <list>

#include "base/io/wait.h"
#include "bench/first_output.h"
#include "sandbox/boot.h"
#include "sandbox/capture.h"
#include "sandbox/launch.h"

namespace unclone::bench {
namespace {

using daemon::Host;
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

Result<Captures> measure_boots(Host& host, const catalog::Template& built, std::size_t boots,
                               Report& report) {
  for (std::size_t boot = 1;; ++boot) {
    host.vms.progress(Tell::step, fmt::format("cold boot {} of {}", boot, boots));
    Guest guest = TRY(time_first_output(
        report, "cold_boot", [&] { return sandbox::boot_warm(host.vms, built.content); }));
    if (boot < boots) continue;
    Captures captures;
    captures.running = TRY(sandbox::capture(host.vms, guest, {sandbox::Workload::running}));
    captures.frozen = TRY(sandbox::capture(host.vms, guest));
    return captures;
  }
}

Result<void> measure_clones(Host& host, const Captures& captures, std::size_t rounds,
                            Report& report) {
  constexpr std::size_t kIdleClones = 5;
  const auto bare = [&] { return restore_bare(host, captures.running); };
  const auto safe = [&]() -> Result<Guest> {
    return TRY(sandbox::launch_and_run(host.vms, captures.frozen, {.use_standbys = true})).guest;
  };
  std::list<std::pair<std::string, Guest>> idle;
  host.vms.progress(Tell::step,
                    fmt::format("{} bare and {} safe restores, in turns", rounds, rounds));
  for (std::size_t round = 1; round <= rounds; ++round) {
    host.vms.progress(Tell::detail, fmt::format("round {} of {}", round, rounds));
    idle.emplace_back("bare_memory", TRY(time_first_output(report, "bare_restore", bare)));
    idle.emplace_back("safe_memory", TRY(time_first_output(report, "safe_restore", safe)));
    host.vms.standbys.wait(vm::kCallTimeout);  // Its start must not slow the baseline.
    if (round + kIdleClones <= rounds) idle.clear();
  }
  report.record("standby_memory", "MiB", static_cast<double>(host.vms.standbys.memory()) / kMiB);
  host.vms.standbys.drop_all();
  TRY(back_off(3s));  // "Idle" means this long after the last command.
  for (const auto& [figure, guest] : idle) {
    report.record(figure, "MiB", static_cast<double>(TRY(guest.vm->private_memory())) / kMiB);
  }
  return {};
}

}  // namespace

Result<Guest> restore_bare(Host& host, const Snapshot& running) {
  return host.vms.restore(running, {.signal_vmgenid = false, .confined = false});
}

Result<Snapshot> measure_restores(Host& host, const catalog::Template& built, std::size_t rounds,
                                  Report& report) {
  Captures captures =
      TRY(measure_boots(host, built, std::max<std::size_t>(rounds / 10, 1), report));
  TRY(measure_clones(host, captures, rounds, report));
  report.compare("create_vs_bare", "safe_restore", "bare_restore", 1);
  report.compare("create_vs_boot", "safe_restore", "cold_boot", 1.0 / 30);
  report.compare("memory_vs_bare", "safe_memory", "bare_memory", 1);
  return std::move(captures.running);
}

}  // namespace unclone::bench
