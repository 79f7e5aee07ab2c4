#include "audit/audit.h"

#include <atomic>
#include <thread>

#include "audit/subject.h"
#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "templates/bakes.h"
#include "templates/templates.h"

namespace unclone::audit {
namespace {

Result<std::vector<Readings>> examine_clones(vm::Factory& vms, const Subject& origin,
                                             const Mode& mode, const Options& options) {
  std::size_t count = options.clones;
  std::vector<Readings> clones(count);
  std::optional<Subject> parent;
  if (mode.forks) parent.emplace(TRY(origin.fork(vms, mode, clones[--count])));
  const Subject& subject = parent ? *parent : origin;
  std::atomic<std::size_t> done = clones.size() - count;
  TRY(in_parallel(count, clones_at_a_time(), [&](std::size_t clone) -> Result<void> {
    clones[clone] = TRY(subject.examine(vms, mode));
    TRY(check_interrupted());
    if (options.stop.stop_requested()) return fail(Fault::interrupted, "the audit was called off");
    vms.progress(Tell::detail,
                 fmt::format("{}: {} of {} clones", mode.name, ++done, clones.size()));
    return {};
  }));
  return clones;
}

/// For each mode. A subject is prepared just before its first mode: OpenSSL reseeds when the clock
/// says that seven minutes have passed, which would flatter a control that sets the clock.
Result<std::vector<std::vector<Readings>>> examine_modes(vm::Factory& vms,
                                                         const snapshots::Snapshot& origin,
                                                         const Options& options, Report& report) {
  std::map<sandbox::Workload, Subject> subjects;
  std::vector<std::vector<Readings>> readings(options.modes.size());
  for (std::size_t at = options.modes.size(); at-- > 0;) {
    const Mode& mode = *options.modes[at];
    if (!subjects.contains(mode.captured)) {
      vms.progress(Tell::step, fmt::format("starting the probes {} hooks, and capturing them",
                                           mode.is_control() ? "without" : "with"));
      subjects.emplace(mode.captured,
                       TRY(Subject::prepare(vms, origin, mode.captured, options.families,
                                            options.users_probes)));
    }
    // This says why a family is shared, as in a version of its runtime that is not known.
    if (!options.families.empty() && !mode.is_control())
      subjects.at(mode.captured).add_uncovered(report.uncovered);
    vms.progress(Tell::step,
                 fmt::format("restoring {} clones in mode {}", options.clones, mode.name));
    readings[at] = TRY(examine_clones(vms, subjects.at(mode.captured), mode, options));
  }
  return readings;
}

Row judge_in_each_mode(const Probe& probe, std::span<const Mode* const> modes,
                       std::span<const std::vector<Readings>> readings) {
  Row row{probe, {}};
  for (std::size_t at = 0; at < modes.size(); ++at) {
    Finding& finding = row.findings.emplace_back(judge(probe, readings[at]));
    if (finding.verdict == Verdict::shared && modes[at]->keeps(probe.nature)) {
      finding.verdict = Verdict::kept;
    }
  }
  return row;
}

}  // namespace

std::size_t clones_at_a_time() {
  return std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
}

Result<Report> run(snapshots::Repository& repository, vm::Factory& vms, const Options& options) {
  const templates::Bakes bakes(
      repository, vms,
      TRY(templates::get_template(repository, vms, catalog::kOwner, options.template_name)),
      catalog::kOwner);
  const catalog::SnapshotRecord baked = TRY(bakes.get());
  snapshots::Pins pins(repository.sweep_lock);
  TRY(pins.add_snapshot(baked.manifest));
  const snapshots::Snapshot origin = TRY(repository.storage.load(baked));
  const std::string backend = TRY(vms.vmm.get())->describe();
  Report report{options.template_name, backend, options.clones, options.modes};
  report.uncovered = origin.manifest.uncovered;
  const auto readings = TRY(examine_modes(vms, origin, options, report));

  const std::vector<Probe> own_probes = probes_with(options.families);
  for (const auto probes : {std::span(own_probes), std::span(options.users_probes)}) {
    for (const Probe& probe : probes) {
      const auto has_it = [&](const Readings& clone) { return clone.contains(probe.name); };
      const auto any_has_it = [&](const auto& clones) {
        return std::ranges::any_of(clones, has_it);
      };
      if (probe.is_optional && std::ranges::none_of(readings, any_has_it)) {
        report.absent.push_back(probe.name);
      } else {
        report.rows.push_back(judge_in_each_mode(probe, options.modes, readings));
      }
    }
  }
  return report;
}

}  // namespace unclone::audit
