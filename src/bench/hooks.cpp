#include <array>
#include <charconv>

#include "base/text/text.h"
#include "bench/parts.h"
#include "image/embedded.h"
#include "sandbox/launch.h"
#include "vm/command.h"
#include "vm/files.h"

namespace unclone::bench {
namespace {

/// Figures with the same unit and target.
struct Costs {
  std::string_view figures;
  std::string_view unit;
  double target;
};

constexpr std::string_view kBaseline = "_unhooked";
constexpr std::array kCosts = {
    Costs{"true_start bash_start perl_start python_start node_start ruby_start php_start "
          "tls_handshake",
          "ms", 1.05},
    // A draw is to pay nothing. Two runs of one loop differ by about this much.
    Costs{"libc_rand libc_drand48 libc_getrandom libc_urandom libc_clock python_draw python_gauss "
          "python_urandom numpy_draw node_draw node_random_bytes node_uuid bash_draw perl_draw "
          "ruby_draw php_draw",
          "ns", 1.1},
};

/// Records the lines of "FIGURE VALUE" that have this figure. Returns whether there are any.
bool record_samples(std::string_view lines, const std::string& figure, std::string_view unit,
                    Report& report) {
  bool found = false;
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.starts_with(figure + ' ')) continue;
    double sample = 0;
    std::from_chars(line.data() + figure.size() + 1, line.data() + line.size(), sample);
    report.record(figure, unit, sample);
    found = true;
  }
  return found;
}

}  // namespace

Result<void> measure_hooks(const Plan& plan, const snapshots::Snapshot& snapshot) {
  Report& report = plan.report;
  constexpr std::size_t kMostRounds = 1000;
  const std::size_t rounds = std::min(plan.rounds, kMostRounds);
  plan.vms.progress(Tell::step, "programs with and without the hooks, in turns");
  const vm::Guest guest = TRY(sandbox::launch_and_run(plan.vms, snapshot)).guest;
  TRY(vm::put_bytes(guest, "/run/hook_costs.py", embedded::hook_costs(), 0644));
  TRY(vm::put_bytes(guest, "/run/libc_costs", embedded::libc_costs(), 0755));
  TRY(about("the hooks' cost",
            vm::run_script(guest, fmt::format("python3 /run/hook_costs.py {} >/run/costs", rounds),
                           10min + rounds * 60s)));
  const std::string lines = TRY(vm::get_bytes(guest, "/run/costs", 4 * kMiB));
  for (const Costs& costs : kCosts) {
    for (const std::string_view name : split(costs.figures, ' ')) {
      const std::string figure(name);
      const std::string baseline = figure + std::string(kBaseline);
      if (record_samples(lines, figure, costs.unit, report) &&
          record_samples(lines, baseline, costs.unit, report)) {
        report.compare(figure + "_vs_unhooked", figure, baseline, costs.target);
      } else {
        plan.vms.progress(Tell::step, figure + " is skipped, as the template lacks its program");
      }
    }
  }
  return {};
}

}  // namespace unclone::bench
