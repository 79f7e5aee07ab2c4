#include "bench/forks.h"

#include "base/process/parallel.h"
#include "bench/first_output.h"

namespace unclone::bench {
namespace {

constexpr std::size_t kMany = 20;

/// Records the time from the request to the child's first output.
Result<SandboxId> time_fork(Rig& rig, const SandboxId& parent, const std::string& figure,
                            Report& report) {
  const Clock::time_point start = Clock::now();
  const SandboxId child = TRY(rig.service().fork(parent, 1, {})).front().id;
  const Clock::time_point answered = TRY(first_output(rig.guest(child)));
  if (!figure.empty()) report.record(figure, answered - start);
  return child;
}

Result<SandboxId> create_and_use(Rig& rig) {
  const SandboxId id = TRY(rig.create());
  TRY(first_output(rig.guest(id)));
  return id;
}

/// The steps of a fork that its parent waits for.
Result<void> time_capture(Rig& rig, const SandboxId& parent, const std::string& suffix,
                          Report& report) {
  const Clock::time_point start = Clock::now();
  const snapshots::Snapshot snapshot = TRY(sandbox::capture(rig.service().vms, rig.guest(parent)));
  TRY(sandbox::carry_on(rig.service().vms.settings, rig.guest(parent)));
  report.record("fork_frozen" + suffix, Clock::now() - start);
  report.record("fork_pause" + suffix, snapshot.pause);
  report.record("fork_pages" + suffix, "MiB",
                static_cast<double>(length_of(snapshot.patch.held())) / kMiB);
  return {};
}

/// A full snapshot writes out all of the guest's memory. This one goes to a file in memory, which
/// is quicker than any disk.
Result<void> time_full_snapshot(const vm::Guest& guest, Report& report) {
  const vmm::VerifiedImage& image = guest.memory->image;
  const Fd copy = TRY(make_memory_file("unclone-full-snapshot", 0));
  std::string piece(kMiB, '\0');
  const Clock::time_point start = Clock::now();
  TRY(guest.vm->save_devices());
  for (std::uint64_t at = 0; at < image.size(); at += piece.size()) {
    TRY(image.file().read_at(at, piece));
    TRY(copy.write_all(piece));
  }
  TRY(TRY(guest.vm->changed_pages()).for_each([&](std::uint64_t at, std::string_view bytes) {
    return copy.write_at(at, bytes);
  }));
  TRY(guest.vm->resume());
  report.record("full_snapshot_pause", Clock::now() - start);
  return {};
}

}  // namespace

Result<void> measure_pauses(Rig& rig, std::size_t rounds, Report& report) {
  const SandboxId small = TRY(rig.create());
  const SandboxId large = TRY(rig.create(4 * rig.built().content.recipe.size.memory));
  for (const SandboxId& parent : {small, large})
    TRY(vm::run_script(rig.guest(parent), "head -c 8M /dev/urandom > /run/changed"));
  for (std::size_t round = 0; round < rounds; ++round) {
    TRY(time_capture(rig, small, "", report));
    TRY(time_capture(rig, large, "_4x_memory", report));
    TRY(time_full_snapshot(rig.guest(small), report));
  }
  report.compare("fork_pause_vs_full", "fork_pause", "full_snapshot_pause", 0.1);
  report.compare("fork_pause_4x_vs_1x", "fork_pause_4x_memory", "fork_pause", 1.25);
  return rig.remove_all();
}

Result<void> measure_wide_forks(Rig& rig, std::size_t rounds, Report& report) {
  constexpr std::size_t kChildren = 16;
  for (std::size_t round = 0; round < rounds; ++round) {
    SandboxId parent;
    const auto create = [&] {
      return create_and_use(rig).map([&](const SandboxId& id) { parent = id; });
    };
    report.record("create", TRY(timed(create)));
    const auto fork = [&]() -> Result<void> {
      const auto children = TRY(rig.service().fork(parent, kChildren, {}));
      return in_parallel(kChildren, kChildren, [&](std::size_t child) {
        return without_value(first_output(rig.guest(children[child].id)));
      });
    };
    report.record("fork_of_16_per_child", TRY(timed(fork)) / kChildren);
    TRY(rig.remove_all());
  }
  report.compare("fork_of_16_vs_create", "fork_of_16_per_child", "create", 1);
  return {};
}

Result<void> measure_growth(Rig& rig, std::size_t rounds, Report& report) {
  // `often` has been forked 19 times, and `deep` is at depth 19. Each round then forks both and a
  // new sandbox in turn, so the later samples are of still more forks and still greater depths.
  const SandboxId often = TRY(create_and_use(rig));
  SandboxId deep = TRY(create_and_use(rig));
  for (std::size_t fork = 1; fork < kMany + rounds; ++fork) {
    const bool timed = fork >= kMany;
    TRY(rig.service().remove(TRY(time_fork(rig, often, timed ? "fork_20th" : "", report))));
    TRY(rig.service().remove(
        std::exchange(deep, TRY(time_fork(rig, deep, timed ? "fork_depth_20" : "", report)))));
    if (!timed) continue;
    const SandboxId fresh = TRY(create_and_use(rig));
    TRY(rig.service().remove(TRY(time_fork(rig, fresh, "fork_first", report))));
    TRY(rig.service().remove(fresh));
  }
  report.compare("fork_20th_vs_first", "fork_20th", "fork_first", 1.2);
  report.compare("fork_depth_20_vs_first", "fork_depth_20", "fork_first", 1.2);
  return rig.remove_all();
}

}  // namespace unclone::bench
