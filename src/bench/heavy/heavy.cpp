// The idle sandbox is of the same template and size, and runs the same program. Before each sample
// it only answers a question, while the heavy one changes 1 MiB. The two are sampled in turns.
#include "bench/first_output.h"
#include "bench/heavy/cipher_baseline.h"
#include "bench/heavy/disk_speed.h"
#include "bench/heavy/footprint.h"
#include "bench/heavy/volume_reads.h"
#include "bench/heavy/worker.h"

namespace unclone::bench {
namespace {

constexpr std::size_t kDepth = 200;
constexpr std::size_t kChildren = 8;

std::string figure_of(const Worker& worker, std::string_view what) {
  return fmt::format("{}_{}", worker.is_heavy ? "heavy" : "idle", what);
}

void compare_with_idle(Report& report, std::string_view what, double target) {
  report.compare(fmt::format("heavy_{}_vs_idle", what), fmt::format("heavy_{}", what),
                 fmt::format("idle_{}", what), target);
}

Result<void> take_first_checkpoint(const Worker& worker, Report& report) {
  SnapshotId first;
  TRY(worker.watch(report, figure_of(worker, "first_still"), [&]() -> Result<void> {
    first = TRY(worker.checkpoint(report, figure_of(worker, "first_checkpoint")));
    return {};
  }));
  if (!worker.is_heavy) return {};
  const std::uint64_t bytes =
      TRY(catalog::get_snapshot(worker.rig->service().database, first)).manifest.holding().total;
  report.record("heavy_first_bytes", "MiB", static_cast<double>(bytes) / kMiB);
  report.record("hash_and_encrypt", TRY(time_to_hash_and_encrypt(bytes)));
  report.compare("heavy_first_checkpoint_vs_cipher", "heavy_first_checkpoint", "hash_and_encrypt",
                 1.5);
  return {};
}

/// What its first capture and its children add. They have each run a command.
Result<Footprint> add_children(const Worker& parent, Report& report) {
  Rig& rig = *parent.rig;
  const Footprint before = TRY(Footprint::of(rig));
  TRY(take_first_checkpoint(parent, report));
  const std::vector<catalog::SandboxRecord> children =
      TRY(rig.service().fork(parent.id, kChildren, {}));
  for (const catalog::SandboxRecord& child : children) TRY(first_output(rig.guest(child.id)));
  const Footprint after = TRY(Footprint::of(rig));
  for (const catalog::SandboxRecord& child : children) TRY(rig.service().remove(child.id));
  return after - before;
}

Result<void> measure_children(const Worker& idle, const Worker& heavy, const Footprint& parent,
                              Report& report) {
  const Footprint of_idle = TRY(add_children(idle, report));
  const Footprint of_heavy = TRY(add_children(heavy, report));
  for (const auto& [what, share] :
       {std::pair("memory", &Footprint::memory), std::pair("disk", &Footprint::disk)}) {
    report.record(fmt::format("heavy_parent_{}", what), "MiB", parent.*share);
    report.record(fmt::format("idle_children_{}", what), "MiB", of_idle.*share);
    report.record(fmt::format("heavy_children_{}", what), "MiB", of_heavy.*share);
    report.record(fmt::format("heavy_children_more_{}", what), "MiB", (of_heavy - of_idle).*share);
    report.compare(fmt::format("heavy_children_{}_vs_parent", what),
                   fmt::format("heavy_children_more_{}", what),
                   fmt::format("heavy_parent_{}", what), 0.1);
  }
  compare_with_idle(report, "first_still", 2);
  return {};
}

Result<void> sample_operations(const Worker& worker, Report& report) {
  const auto named = std::bind_front(figure_of, std::cref(worker));
  TRY(worker.step());
  TRY(worker.watch(report, named("checkpoint_still"),
                   [&] { return without_value(worker.checkpoint(report)); }));
  TRY(worker.step());
  TRY(worker.watch(report, named("fork_still"), [&]() -> Result<void> {
    return worker.rig->service().remove(
        TRY(worker.rig->service().fork(worker.id, 1, {})).front().id);
  }));
  TRY(worker.step());
  TRY(TRY(worker.fork(report, named("fork"))).remove());
  TRY(worker.checkpoint(report));
  TRY(worker.step());
  const SnapshotId last = TRY(worker.checkpoint(report, named("checkpoint")));
  TRY(worker.step());
  TRY(worker.roll_back(last, report, named("rollback")));
  // An emulator translates the code of a capture again after each restore.
  TRY(worker.step());
  return without_value(worker.checkpoint(report));
}

/// Each "2nd" is that of a new fork of `young`, so that it can be sampled in turns with the others.
Result<void> measure_depth(const Worker& young, std::size_t rounds, Report& report) {
  const Worker deep = TRY(young.fork(report));
  for (std::size_t count = 1; count < kDepth + rounds; ++count) {
    const bool is_deep = count >= kDepth;
    TRY(deep.step());
    TRY(deep.checkpoint(report, is_deep ? "checkpoint_200th" : "checkpoint_on_the_way"));
    if (!is_deep) continue;
    const Worker shallow = TRY(young.fork(report));
    for (const char* const figure : {"", "checkpoint_2nd"}) {
      TRY(shallow.step());
      TRY(shallow.checkpoint(report, figure));
    }
    TRY(shallow.ask("read"));
    report.record("read_at_depth_2", "ms", TRY(shallow.ask("read")));
    TRY(deep.ask("read"));
    report.record("read_at_depth_200", "ms", TRY(deep.ask("read")));
    TRY(shallow.remove());
  }
  report.compare("checkpoint_200th_vs_2nd", "checkpoint_200th", "checkpoint_2nd", 1.2);
  report.compare("read_at_depth_200_vs_2", "read_at_depth_200", "read_at_depth_2", 1.2);
  return {};
}

}  // namespace

Result<void> measure_heavy(const Plan& plan) {
  Report& report = plan.report;
  catalog::Template roomy = plan.built;
  roomy.content.recipe.size.memory += kGiB;
  roomy.content.recipe.disk += 2 * kGiB;
  const std::unique_ptr<Rig> rig =
      TRY(Rig::open({plan.repository, plan.vms, roomy, plan.rounds, report}));

  plan.vms.progress(Tell::step, "writing 2 GiB to a sandbox's disk, and 1 GiB to its memory");
  const Worker idle = TRY(Worker::create(*rig));
  const Footprint before = TRY(Footprint::of(*rig));
  Worker heavy = TRY(Worker::create(*rig));
  heavy.is_heavy = true;
  TRY(heavy.ask(fmt::format("fill 1024 2048 {}", kDepth / 2)));
  Footprint parent = TRY(Footprint::of(*rig)) - before;
  // Without the zeros that its first writes have made the template's image allocate.
  parent.memory = static_cast<double>(TRY(rig->guest(heavy.id).vm->private_memory())) / kMiB;
  TRY(measure_children(idle, heavy, parent, report));

  plan.vms.progress(Tell::step, "checkpoints, forks and rollbacks");
  const std::size_t rounds = (plan.rounds + 2) / 3;
  for (std::size_t round = 0; round < rounds; ++round) {
    for (const Worker& worker : {idle, heavy}) TRY(sample_operations(worker, report));
  }
  for (const char* const what :
       {"checkpoint_still", "fork_still", "checkpoint", "fork", "rollback"})
    compare_with_idle(report, what, 2);

  plan.vms.progress(Tell::step, fmt::format("{} checkpoints of one sandbox", kDepth));
  TRY(measure_depth(heavy, rounds, report));
  TRY(rig->remove_all());

  TRY(measure_disk_speed(*rig, {plan.repository, plan.vms, roomy, rounds, report}));
  plan.vms.progress(Tell::step, "reading from a volume");
  return measure_volume_reads(*rig, rounds, report);
}

}  // namespace unclone::bench
