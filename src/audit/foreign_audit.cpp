// The audit of another platform, through its driver.
#include <atomic>

#include "audit/audit.h"
#include "audit/foreign_panel.h"
#include "base/digest.h"
#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "base/text/base64.h"
#include "base/text/text.h"

namespace unclone::audit {
namespace {

constexpr Mode kDriverMode{"driver", "As the platform makes them", sandbox::Workload::frozen,
                           nullptr};

struct Examination {
  ForeignPanel panel;
  std::vector<Readings> clones;
  /// In some clone, a round trip was too slow to tell whether the clock is right.
  std::atomic<bool> clock_is_blurred = false;
};

/// Its output travels as base64: a driver may read it as UTF-8, which makes different bytes alike.
Result<std::string> run_users_probe(const Driver& driver, const std::string& clone,
                                    const std::string& command) {
  constexpr const char* kScript =
      R"sh(out=$(mktemp) && sh -c "$(cat)" >"$out" && base64 <"$out" | tr -d '\n')sh";
  const std::optional<std::string> output =
      from_base64(trim(TRY(driver.execute(clone, kScript, command))));
  if (!output) return fail(Fault::failed, "the driver's execute in {} garbled its output", clone);
  return trim(*output).empty() ? "" : Digest().add(*output).finish();
}

Result<Readings> question_clone(const Driver& driver, const std::string& clone,
                                const Options& options, Examination& examination) {
  Readings readings = TRY(examination.panel.ask(driver, clone));
  const auto to_reading = [&](const ForeignPanel::ClockError& error) {
    if (error.is_blurred()) examination.clock_is_blurred = true;
    // Whichever bound proves the verdict.
    return std::to_string(error.most <= kClockTolerance ? error.most : error.least);
  };
  readings.insert_or_assign("wall_clock",
                            examination.panel.measure_clock(driver, clone).map(to_reading));
  for (const Probe& probe : options.users_probes)
    readings.emplace(probe.name, run_users_probe(driver, clone, probe.about));
  TRY(check_interrupted());
  return readings;
}

Result<void> examine_platform(Driver& driver, const Options& options, const Progress& progress,
                              Examination& examination) {
  progress(Tell::step, "preparing a sandbox, and starting the probes in it");
  const std::string original = TRY(driver.prepare(options.template_name));
  examination.panel = TRY(ForeignPanel::start(driver, original));
  const std::string snapshot = TRY(driver.snapshot(original));
  progress(Tell::step, fmt::format("making {} clones", options.clones));
  examination.clones.resize(options.clones);
  std::atomic<std::size_t> done = 0;
  return in_parallel(options.clones, clones_at_a_time(), [&](std::size_t at) -> Result<void> {
    const std::string clone = TRY(driver.clone(snapshot));
    examination.clones[at] = TRY(question_clone(driver, clone, options, examination));
    progress(Tell::detail, fmt::format("{} of {} clones", ++done, options.clones));
    // It is tried again at the end, and named if it stays.
    best_effort(driver.remove_sandbox(clone));
    return {};
  });
}

void add_to_report(const Probe& probe, const Examination& examination, Report& report) {
  Finding finding = judge(probe, examination.clones);
  std::optional<std::string> obstacle;
  if (probe.source != Source::command) obstacle = examination.panel.obstacle_to(probe);
  if (probe.nature == Nature::clock && finding.verdict == Verdict::unique &&
      examination.clock_is_blurred) {
    obstacle = fmt::format("round trips are too slow to show an error of {} ms", kClockTolerance);
  }
  if (obstacle) {
    report.unmeasured.push_back({probe.name, *obstacle});
  } else {
    report.rows.push_back({probe, {std::move(finding)}});
  }
}

}  // namespace

Result<Report> run(Driver& driver, const Options& options, const Progress& progress) {
  Examination examination;
  const Result<void> examined = examine_platform(driver, options, progress, examination);
  Report report{.template_name = options.template_name,
                .clones = options.clones,
                .modes = {&kDriverMode},
                .driver = driver.name(),
                .left_behind = driver.remove_all()};
  TRY(examined);
  TRY(check_interrupted());
  for (const auto probes : {built_in_probes(), std::span(options.users_probes)}) {
    for (const Probe& probe : probes) add_to_report(probe, examination, report);
  }
  return report;
}

}  // namespace unclone::audit
