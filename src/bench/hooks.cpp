#include "bench/hooks.h"

#include <array>
#include <charconv>

#include "base/text/text.h"
#include "image/embedded.h"
#include "sandbox/launch.h"
#include "vm/command.h"
#include "vm/files.h"

namespace unclone::bench {
namespace {

struct Cost {
  std::string_view figure;
  std::string_view unit;
  double target;
};

constexpr std::string_view kBaseline = "_unhooked";
constexpr std::array kCosts = {
    Cost{"python_start", "ms", 1.05},  Cost{"node_start", "ms", 1.05},
    Cost{"tls_handshake", "ms", 1.05}, Cost{"python_draw", "ns", 1.1},
    Cost{"python_gauss", "ns", 1.1},   Cost{"numpy_draw", "ns", 1.1},
    Cost{"node_draw", "ns", 1.1},
};

/// Records the lines of "FIGURE VALUE" that have this figure.
Result<void> record_samples(std::string_view lines, const std::string& figure,
                            std::string_view unit, Report& report) {
  bool found = false;
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.starts_with(figure + ' ')) continue;
    double sample = 0;
    std::from_chars(line.data() + figure.size() + 1, line.data() + line.size(), sample);
    report.record(figure, unit, sample);
    found = true;
  }
  if (found) return {};
  return fail(Fault::guest, "the guest gave no sample of {}", figure);
}

}  // namespace

Result<void> measure_hooks(daemon::Host& host, const snapshots::Snapshot& snapshot,
                           std::size_t rounds, Report& report) {
  constexpr std::size_t kMostRounds = 1000;
  rounds = std::min(rounds, kMostRounds);
  host.vms.progress(Tell::step, "programs with and without the hooks, in turns");
  const vm::Guest guest = TRY(sandbox::launch_and_run(host.vms, snapshot)).guest;
  TRY(vm::put_bytes(guest, "/run/hook_costs.py", embedded::hook_costs(), 0644));
  TRY(about("the hooks' cost",
            vm::run_script(guest, fmt::format("python3 /run/hook_costs.py {} >/run/costs", rounds),
                           10min + rounds * 30s)));
  const std::string lines = TRY(vm::get_bytes(guest, "/run/costs", kMiB));
  for (const Cost& cost : kCosts) {
    const std::string figure(cost.figure);
    const std::string baseline = figure + std::string(kBaseline);
    TRY(record_samples(lines, figure, cost.unit, report));
    TRY(record_samples(lines, baseline, cost.unit, report));
    report.compare(figure + "_vs_unhooked", figure, baseline, cost.target);
  }
  return {};
}

}  // namespace unclone::bench
