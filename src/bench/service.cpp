#include "bench/first_output.h"
#include "bench/forks.h"
#include "bench/parts.h"

namespace unclone::bench {
namespace {

/// The admission test's limit, in guests of the nominal size.
constexpr std::uint64_t kNominalGuests = 8;

Result<void> time_bare(const Plan& plan, const snapshots::Snapshot& bare, Report& report) {
  const Clock::time_point start = Clock::now();
  const vm::Guest guest = TRY(restore_bare(plan.vms, bare));
  report.record("bare_beside_create", TRY(first_output(guest)) - start);
  return {};
}

struct TimedCreate {
  Clock::time_point start;
  Clock::time_point created;
  Clock::time_point answered;
  Laps restore;
};

Result<TimedCreate> time_create(Rig& rig, const std::string& figure, Report& report) {
  TimedCreate times{.start = Clock::now()};
  const SandboxId id = TRY(rig.create());
  times.created = Clock::now();
  times.answered = TRY(first_output(rig.guest(id)));
  times.restore = rig.guest(id).start_up;
  report.record(figure, times.answered - times.start);
  TRY(rig.remove_all());
  rig.settle();
  return times;
}

Laps phases_of(TimedCreate times) {
  times.restore.lead_in("admission", times.start);
  times.restore.mark("record", times.created);
  times.restore.mark("command", times.answered);
  return std::move(times.restore);
}

Result<void> measure_creates(const Plan& plan, const snapshots::Snapshot& bare, Rig& rig,
                             std::size_t rounds, Report& report) {
  catalog::Template with_pool = rig.built();
  with_pool.pool = 1;
  for (std::size_t round = 0; round < rounds; ++round) {
    TRY(time_bare(plan, bare, report));
    TRY(rig.service().pool_refill.refill(with_pool));
    if (rig.service().pool.instances().empty())
      return fail(Fault::no_memory, "the host has no memory for a pool");
    rig.settle();
    const TimedCreate pooled = TRY(time_create(rig, "pool_create", report));
    report.record("pool_claim", pooled.created - pooled.start);
    report.record_phases("service_create",
                         phases_of(TRY(time_create(rig, "service_create", report))));
    rig.service().vms.standbys.drop_all();
    TRY(time_create(rig, "service_create_no_standby", report));
  }
  report.compare("service_create_vs_bare", "service_create", "bare_beside_create", 1);
  report.compare("pool_claim_vs_bare", "pool_claim", "bare_beside_create", 0.1);
  report.compare("pool_vs_bare", "pool_create", "bare_beside_create", 0.2);
  return {};
}

/// Creates sandboxes, each of which runs a command, until one is refused.
Result<void> measure_admission(Rig& rig, Report& report) {
  service::Service& service = rig.service();
  service.loaded.drop_unused(true);
  for (;;) {
    // What the daemon's sampler does.
    for (const auto& [id, instance] : service.instances.all()) instance->measure();
    if (service.admission.under_pressure()) break;
    const Result<SandboxId> id = rig.create();
    if (!id && id.error().fault == Fault::no_memory) break;
    TRY(first_output(rig.guest(TRY(id))));
  }
  report.record("admitted", "clones", static_cast<double>(service.instances.all().size()));
  report.record("admitted_by_nominal", "clones", kNominalGuests);
  report.compare("admitted_vs_nominal", "admitted", "admitted_by_nominal", 5, true);
  return rig.remove_all();
}

}  // namespace

Result<void> measure_service(const Plan& plan, const snapshots::Snapshot& bare) {
  Report& report = plan.report;
  const std::unique_ptr<Rig> rig =
      TRY(Rig::open(plan, kNominalGuests * plan.built.content.recipe.size.memory));
  const std::size_t fewer = std::max<std::size_t>(plan.rounds / 3, 1);
  plan.vms.progress(Tell::step, "creates, with the pool and without");
  TRY(measure_creates(plan, bare, *rig, plan.rounds, report));
  plan.vms.progress(Tell::step, "the pause of a fork");
  TRY(measure_pauses(*rig, fewer, report));
  plan.vms.progress(Tell::step, "forks into 16");
  TRY(measure_wide_forks(*rig, fewer, report));
  plan.vms.progress(Tell::step, "many forks, and deep ones");
  TRY(measure_growth(*rig, fewer, report));
  plan.vms.progress(Tell::step, "creating until admission refuses");
  return measure_admission(*rig, report);
}

}  // namespace unclone::bench
