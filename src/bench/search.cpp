// No fork goes without the search, so the baseline is a fork's time less the search's.
//
// The two sides' terms differ, both times against the search. Its time is all that the agent takes
// to make ready for a capture, which includes the freeze and the look at every other process. And
// the first search is set against a fork that has the advantage of what that search has read.
#include "bench/first_output.h"
#include "bench/rig.h"
#include "image/runtimes_template.h"
#include "snapshots/coverage.h"
#include "templates/templates.h"

namespace unclone::bench {
namespace {

constexpr std::uint64_t kHeap = kGiB;

/// The program waits for input that never comes.
Result<void> fill_heap(const vm::Guest& guest, std::string_view language) {
  TRY(vm::run_script(guest, "mkfifo /run/filled"));
  wire::StartProcess program =
      vm::shell_command(fmt::format("exec probe-{} {} >/run/filled", language, kHeap / kMiB));
  program.input = true;
  TRY(guest.call(program));
  return about("the program that fills a heap",
               vm::run_script(guest, "read -r line </run/filled", 30min));
}

Result<Clock::duration> time_search(const config::Settings& settings, vm::Guest& guest) {
  const Milliseconds timeout = settings.freeze_timeout;
  const Clock::time_point start = Clock::now();
  wire::Quiesced quiesced = TRY(guest.call(
      wire::Quiesce{.timeout_ms = static_cast<std::uint32_t>(timeout.count())}, 3 * timeout));
  const Clock::duration took = Clock::now() - start;
  TRY(sandbox::carry_on(settings, guest));
  if (quiesced.uncovered.empty()) return took;
  return fail(Fault::failed, "the search did not find all that it was to:{}",
              snapshots::describe(snapshots::tidy_report(std::move(quiesced.uncovered))));
}

Result<void> sample_search(const Plan& plan, Rig& rig, const std::string& language) {
  const config::Settings& settings = plan.vms.settings;
  Report& report = plan.report;
  const SandboxId parent = TRY(rig.create(kHeap + (kHeap / 2)));
  TRY(fill_heap(rig.guest(parent), language));
  const Clock::duration first = TRY(time_search(settings, rig.guest(parent)));
  const Clock::duration again = TRY(time_search(settings, rig.guest(parent)));
  report.record(language + "_search_first", first);
  report.record(language + "_search_again", again);
  for (const std::string_view turn : {"first", "again"}) {
    rig.settle();
    const Clock::time_point start = Clock::now();
    const SandboxId child = TRY(rig.service().fork(parent, 1, {})).front().id;
    const Clock::duration rest = TRY(first_output(rig.guest(child))) - start - again;
    const std::string figure = fmt::format("{}_fork_{}", language, turn);
    report.record(figure, rest + (turn == "first" ? first : again));
    report.record(figure + "_unsearched", rest);
    TRY(rig.service().remove(child));
  }
  return rig.remove_all();
}

}  // namespace

Result<void> measure_search(const Plan& plan) {
  const catalog::Template built = TRY(templates::get_template(
      plan.repository, plan.vms, catalog::kOwner, std::string(image::kRuntimesTemplate)));
  const std::unique_ptr<Rig> rig =
      TRY(Rig::open({plan.repository, plan.vms, built, plan.rounds, plan.report}));
  for (const std::string language : {"go", "rust"}) {
    plan.vms.progress(Tell::step, "forks of a sandbox with 1 GiB of heap in probe-" + language);
    for (std::size_t round = 0; round < plan.rounds; round += 10)
      TRY(sample_search(plan, *rig, language));
    for (const std::string_view turn : {"first", "again"}) {
      const std::string figure = fmt::format("{}_fork_{}", language, turn);
      plan.report.compare(figure + "_vs_unsearched", figure, figure + "_unsearched", 1.1);
    }
  }
  return {};
}

}  // namespace unclone::bench
