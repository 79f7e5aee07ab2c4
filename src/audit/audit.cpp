#include "audit/audit.h"

#include <atomic>
#include <ranges>
#include <thread>

#include "audit/subject.h"
#include "base/parallel.h"
#include "base/wait.h"
#include "sandbox/sweep.h"
#include "sandbox/templates.h"

namespace unclone::audit {
namespace {

Result<std::vector<Readings>> examine_clones(sandbox::Host& host, const Subject& subject,
                                             const Mode& mode, std::size_t count) {
  const std::size_t at_a_time = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  std::vector<Readings> clones(count);
  std::atomic<std::size_t> done = 0;
  TRY(in_parallel(count, at_a_time, [&](std::size_t clone) -> Result<void> {
    clones[clone] = TRY(subject.examine(host, mode));
    TRY(check_interrupted());
    host.progress(Tell::detail, fmt::format("{}: {} of {} clones", mode.name, ++done, count));
    return {};
  }));
  return clones;
}

}  // namespace

Result<Report> run(sandbox::Host& host, const Options& options) {
  const Fd keep_layers = TRY(sandbox::hold_off_sweeps(host));
  const sandbox::Snapshot origin =
      TRY(sandbox::load_template(host, catalog::kOwner, options.template_name));
  host.progress(Tell::step, "starting the probes, and capturing them");
  const Subject subject = TRY(Subject::prepare(host, origin));

  const std::string backend = TRY(host.vmm.get())->describe();
  Report report{options.template_name, backend, options.clones, {}};
  // Last mode first. OpenSSL reseeds when the clock says that seven minutes have passed, so a mode
  // that sets the clock would look better than it is if it ran late in a slow audit.
  for (const Mode* const mode : std::views::reverse(options.modes)) {
    host.progress(Tell::step,
                  fmt::format("restoring {} clones in mode {}", options.clones, mode->name));
    const std::vector<Readings> clones = TRY(examine_clones(host, subject, *mode, options.clones));
    Column column{mode->name, {}};
    for (const Probe& probe : all_probes()) column.findings.push_back(judge(probe, clones));
    report.columns.insert(report.columns.begin(), std::move(column));
  }
  return report;
}

}  // namespace unclone::audit
