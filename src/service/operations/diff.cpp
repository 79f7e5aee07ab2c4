#include "service/operations/diff.h"

#include "sandbox/live_disk.h"

namespace unclone::service {

/// Empty if it is no longer stored, if the sandbox descends from an import, or if its disk is not
/// whole without its memory.
Result<std::optional<SnapshotRecord>> Diff::find_bake(const SandboxRecord& sandbox) const {
  SnapshotRecord oldest = TRY(catalog::get_snapshot(database, sandbox.snapshot));
  while (!oldest.parent.text.empty()) oldest = TRY(catalog::get_snapshot(database, oldest.parent));
  if (oldest.occasion != catalog::Occasion::bake || !oldest.stored || !oldest.manifest.flushed)
    return std::nullopt;
  return oldest;
}

Result<std::vector<Path>> Diff::layers_of(const catalog::Blueprint& blueprint) const {
  std::vector<Path> files;
  files.reserve(blueprint.layers.size());
  for (const std::string& digest : blueprint.layers) files.push_back(TRY(layers.get(digest)));
  return files;
}

Result<diff::Files> Diff::files_of(const SandboxRecord& sandbox,
                                   const SnapshotRecord& snapshot) const {
  const DiskSpace::Claim claim = TRY(admission.admit_disk(sandbox, snapshot.manifest.disk_used));
  Result<snapshots::Snapshot> stored = storage.load_disk(snapshot);
  if (!stored) return Failure(upkeep.note_damage(snapshot, stored.error()));
  return diff::Files{std::move(stored->disk), TRY(layers_of(snapshot.manifest.blueprint))};
}

Result<diff::Files> Diff::files_of(LockedSandbox& locked,
                                   std::vector<std::string>& warnings) const {
  const SandboxRecord& record = locked.record;
  const std::string unflushed = fmt::format(
      "sandbox {} did not flush its disk, so its latest writes may be missing", record.id);
  if (record.state == State::running) {
    const vm::Guest& guest = locked.instance->guest();
    const DiskSpace::Claim for_copy = TRY(
        admission.admit_disk(record, guest.disk->is_served() ? 0 : locked.instance->disk_used()));
    const std::shared_ptr<void> lifted = locked.instance->brake.lift();
    sandbox::LiveDisk disk = TRY(sandbox::seal_live_disk(config.host, guest));
    if (!disk.flushed) warnings.push_back(unflushed);
    return diff::Files{std::move(disk.content), TRY(layers_of(guest.blueprint))};
  }
  TRY(capturer.store_lost_disk(locked));
  if (record.parked_in.text.empty())
    return fail(Fault::conflict, "sandbox {} is lost, and its disk is not in the store", record.id);
  const SnapshotRecord park = TRY(catalog::get_snapshot(database, record.parked_in));
  // Without a memory, the disk is all that there is.
  if (!park.manifest.flushed && !park.manifest.cold) warnings.push_back(unflushed);
  return files_of(record, park);
}

Result<Difference> Diff::operator()(const SandboxId& id, const std::optional<SnapshotRecord>& since,
                                    diff::Scope scope) const {
  if (!comparisons.try_acquire_for(1min))
    return fail(Fault::busy, "too many comparisons are under way; try again");
  const std::shared_ptr<void> turn(nullptr, [&](void*) { comparisons.release(); });

  LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::running, State::parked, State::lost}));
  const SandboxRecord& sandbox = locked.record;
  if (since && since->occasion != catalog::Occasion::bake && since->tenant != sandbox.tenant)
    return since->id().missing();
  for (const catalog::Mount& mount : sandbox.details.mounts) {
    if (scope.path == mount.path || scope.path.starts_with(mount.path + '/'))
      return fail(Fault::invalid, "{} is a mount, which no snapshot holds", mount.path);
  }
  Difference difference;
  const diff::Files after = TRY(files_of(locked, difference.warnings));
  const std::optional<SnapshotRecord> base = since ? since : TRY(find_bake(sandbox));
  locked.guard.reset();
  locked.instance.reset();

  std::string subject = fmt::format("cannot compare the files of sandbox {}", id);
  diff::Files before{.layers = after.layers};
  if (base) {
    before = TRY(files_of(sandbox, *base));
    difference.snapshot = base->id();
    if (!base->manifest.flushed && !base->manifest.cold) {
      subject += fmt::format(" with those of {}, whose disk was not flushed", base->id());
      difference.warnings.push_back(fmt::format(
          "snapshot {} was taken without a flush, so what was written just before it may be listed",
          base->id()));
    }
  } else {
    difference.warnings.push_back(
        fmt::format("the disk that sandbox {} descends from is not stored, so what its template "
                    "wrote while it started is listed too",
                    id));
  }
  for (const catalog::Mount& mount : sandbox.details.mounts) scope.mounts.push_back(mount.path);
  difference.changes =
      TRY(about(subject, diff::compare_in_cell(before, after, scope, config.host.confinement)));
  return difference;
}

}  // namespace unclone::service
