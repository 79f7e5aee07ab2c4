#include "service/steps/capturer.h"

#include "sandbox/freed_blocks.h"
#include "sandbox/secret_search.h"
#include "snapshots/coverage.h"

namespace unclone::service {

/// The workload still runs. A failure only costs space.
void Capturer::leave_out_freed_blocks(const vm::Guest& guest,
                                      const sandbox::CaptureOptions& options) const {
  // A capture that adds little has little to leave out, but a park may be kept for long.
  const disk::Usage usage = guest.disk->usage();
  if ((options.in_place ? usage.used : usage.unsealed) < sandbox::kLeastWorthAsking) return;
  best_effort(sandbox::discard_freed_blocks(guest, options.flush, config.host.freeze_timeout));
  // The other captures merge their deltas afterwards.
  while (options.in_place && !disk_space.read().is_short()) {
    auto rewrite = sandbox::DeltaRewrite::plan(*guest.disk).value_or(std::nullopt);
    if (!rewrite) return;
    const Result<DiskSpace::Claim> claim = disk_space.admit(rewrite->bytes());
    if (!claim || !rewrite->copy(config.host.work_folder()) || !rewrite->apply(*guest.disk)) return;
  }
}

Result<snapshots::Snapshot> Capturer::capture_guest(const LockedSandbox& locked, const Vault& vault,
                                                    const sandbox::CaptureOptions& options) const {
  vm::Guest& guest = locked.instance->guest();
  guest.secrets = vault.current;
  guest.blueprint.egress = locked.record.details.egress;
  guest.has_had_secrets = vault.needs_search();
  leave_out_freed_blocks(guest, options);
  return sandbox::capture(vms, guest, options);
}

void Capturer::tell_capture(const SandboxRecord& source, catalog::Occasion occasion,
                            const Result<snapshots::Snapshot>& snapshot) const {
  Event event{"capture", source.tenant, source.id, {}, true, name_of(occasion)};
  if (snapshot)
    std::tie(event.snapshot, event.took) = std::pair(snapshot->manifest.id, snapshot->pause);
  events.publish(std::move(event).of(snapshot));
}

/// The guest has a new generation even if its snapshot is then refused, so that goes on record now.
Result<void> Capturer::note_renewal(LockedSandbox& locked, const SnapshotId& snapshot,
                                    Result<catalog::RenewalRecord> renewal) const {
  const SandboxRecord& source = locked.record;
  if (!renewal) events.publish(Event{"renewal", source.tenant, source.id, snapshot}.of(renewal));
  catalog::RenewalRecord done = TRY(std::move(renewal));
  events.tell_renewal(source, snapshot, done);
  // An earlier failure stays on record: it left the identity unrenewed, which this does not mend.
  done.failure = source.details.renewal.failure;
  locked.record.details.renewal = done;
  locked.instance->touch();
  locked.record.details.hold(locked.instance->holding());
  return pending_writes.catch_up(source.id,
                                 [this, id = source.id, done, holding = source.details.holding()] {
                                   const auto note = [&](SandboxRecord& record) {
                                     record.details.renewal = done;
                                     record.details.hold(holding);
                                     return Result<void>();
                                   };
                                   return without_value(catalog::amend_sandbox(database, id, note));
                                 });
}

/// After a merge, its disk has other deltas than are on record.
Result<void> Capturer::note_holding(const LockedSandbox& locked) const {
  const catalog::Holding holding = locked.instance->holding();
  if (holding.shareables == locked.record.details.shareables) return {};
  return without_value(
      catalog::amend_sandbox(database, locked.record.id, [&](SandboxRecord& record) {
        record.details.hold(holding);
        return Result<void>();
      }));
}

/// The catalog knows whose the image is, also for a guest that was adopted.
Result<void> Capturer::leave_out_templates_image(const SandboxRecord& source,
                                                 catalog::Manifest& manifest) const {
  const SnapshotRecord parent = TRY(catalog::get_snapshot(database, source.snapshot));
  if (parent.manifest.memory == manifest.memory) {
    manifest.image_bytes =
        parent.occasion == catalog::Occasion::bake ? 0 : parent.manifest.image_bytes;
  }
  return {};
}

/// From then on their memory counts, once, and a restore finds them without the store. Even a
/// capture that failed may have given the guest a new image or delta.
void Capturer::share_with_host(const LockedSandbox& locked,
                               const Result<snapshots::Snapshot>& snapshot) const {
  const vm::Guest& guest = locked.instance->guest();
  if (guest.memory) storage.share(guest.memory);
  storage.deltas.share(guest.patch);
  storage.deltas.share(guest.disk->sealed());
  if (snapshot) storage.share(snapshot->memory);
  locked.instance->note_image();
  admission.count_shared_memory();
}

SnapshotRecord record_of(const SandboxRecord& source, catalog::Occasion occasion,
                         catalog::Manifest manifest) {
  SnapshotRecord record{.tenant = source.tenant,
                        .occasion = occasion,
                        .template_name = source.template_name,
                        .parent = source.snapshot,
                        .source = source.id,
                        .created = wall_clock_ms(),
                        .manifest = std::move(manifest)};
  if (occasion == catalog::Occasion::park) record.policy = {.max_live = 1, .max_restores = 1};
  return record;
}

void note_parked_in(SandboxRecord& record, const SnapshotRecord& park) {
  record.parked_in = park.id();
  record.details.cold = park.manifest.cold;
  record.details.hold(park.manifest.holding());
}

Result<Captured> Capturer::capture_and_carry_on(LockedSandbox& locked, catalog::Occasion occasion,
                                                const sandbox::CaptureOptions& options) const {
  const SandboxRecord& source = locked.record;
  vm::Guest& guest = locked.instance->guest();
  const Vault vault = TRY(Vault::open(store, source));
  const DiskSpace::Claim for_copy =
      TRY(admission.admit_disk(source, guest.disk->is_served() ? 0 : guest.disk->usage().used));
  std::shared_ptr<Charge> charge;
  sandbox::CaptureOptions admitted = options;
  admitted.admit_memory = [&](std::uint64_t bytes) -> Result<void> {
    TRY(admission.make_room(source, bytes));
    charge = ledger.charge(bytes);
    return {};
  };

  const std::shared_ptr<void> lifted = locked.instance->brake.lift();
  Result<snapshots::Snapshot> snapshot = capture_guest(locked, vault, admitted);
  if (const auto covered = snapshot ? snapshots::check_covered(snapshot->manifest) : Result<void>();
      !covered) {
    sandbox::abandon_capture(guest);
    // Or a caller who keeps trying would pile up deltas.
    best_effort(sandbox::compact(config.host, guest, *snapshot));
    share_with_host(locked, snapshot);
    best_effort(note_holding(locked));
    TRY(events.tell_policy(source, source.snapshot, covered));
  }
  Result<catalog::RenewalRecord> renewal;
  if (snapshot) renewal = sandbox::carry_on(config.host, guest);
  tell_capture(source, occasion, snapshot);
  share_with_host(locked, snapshot);
  charge.reset();
  Captured captured{TRY(std::move(snapshot))};
  const Result<void> noted =
      note_renewal(locked, captured.snapshot.manifest.id, std::move(renewal));
  // A stack that stays deep is only slower.
  best_effort(sandbox::compact(config.host, guest, captured.snapshot));
  storage.deltas.share(captured.snapshot.patch);
  storage.deltas.share(captured.snapshot.disk);
  best_effort(note_holding(locked));
  TRY(noted);
  metrics.count_searched(
      TRY(sandbox::search_for_secrets(vms, guest, vault.note_in(captured.snapshot),
                                      captured.snapshot, known_traces, source.tenant)));
  // The search may have given it another image.
  storage.share(captured.snapshot.memory);
  TRY(leave_out_templates_image(source, captured.snapshot.manifest));
  captured.record = record_of(source, occasion, captured.snapshot.manifest);
  return captured;
}

Result<Captured> Capturer::capture_for_park(const LockedSandbox& locked, bool cold) const {
  Result<snapshots::Snapshot> snapshot =
      capture_guest(locked, TRY(Vault::open(store, locked.record)),
                    {.flush = true, .cold = cold, .in_place = true});
  tell_capture(locked.record, catalog::Occasion::park, snapshot);
  Captured captured{TRY(std::move(snapshot))};
  // It must not fail, as the guest is paused, and is only about a size.
  best_effort(leave_out_templates_image(locked.record, captured.snapshot.manifest));
  admission.loaded.drop_those_of(locked.record.id);
  captured.record = record_of(locked.record, catalog::Occasion::park, captured.snapshot.manifest);
  return captured;
}

Result<SandboxRecord> Capturer::store_and_record(
    const Captured& captured, const std::function<Result<void>(SandboxRecord&)>& change) const {
  snapshots::AdmitBytes admit;
  // A park may use the reserve.
  if (captured.record.occasion == catalog::Occasion::checkpoint && !config.host.s3) {
    admit = [&](std::uint64_t bytes) {
      return admission.admit_disk({captured.record.source, captured.record.tenant}, bytes);
    };
  }
  const auto steps = [&]() -> Result<SandboxRecord> {
    TRY(storage.save(captured.snapshot, captured.record, admit));
    return catalog::amend_sandbox(database, captured.record.source, [&](SandboxRecord& record) {
      return catalog::add_snapshot(database, captured.record).and_then([&] {
        return change(record);
      });
    });
  };
  Result<SandboxRecord> outcome = steps();
  if (!outcome) sweep_due = true;
  return outcome;
}

Result<void> Capturer::store_lost_disk(LockedSandbox& locked) const {
  const SandboxRecord& lost = locked.record;
  const std::shared_ptr<Leftover> left = leftovers.find(lost.id);
  if (lost.state != State::lost || !left) return {};
  if (lost.parked_in.text.empty() && lost.details.folder == left->folder.path().filename()) {
    // A power cut leaves many, and room is kept for one.
    const std::scoped_lock one_at_a_time(storing_lost_disks);
    const snapshots::Lock no_sweeps = TRY(sweep_lock.hold_off());
    delta::Stack disk = TRY(disk::recover(left->folder, config.host.work_folder()));
    TRY(disk_space.admit_park(config.host.s3 ? 0 : disk.space()));
    const catalog::Manifest manifest{.id = SnapshotId::random(),
                                     .blueprint = TRY(blueprint_of(database, lost)),
                                     .generation = lost.details.renewal.generation};
    Captured captured{TRY(snapshots::snapshot_of_disk(manifest, std::move(disk)))};
    captured.record = record_of(lost, catalog::Occasion::park, captured.snapshot.manifest);
    locked.record = TRY(store_and_record(captured, [&](SandboxRecord& record) {
      note_parked_in(record, captured.record);
      return Result<void>();
    }));
    events.publish(
        {"capture", lost.tenant, lost.id, lost.parked_in, true, "the disk of a lost sandbox"});
  }
  leftovers.drop(lost.id);
  return {};
}

}  // namespace unclone::service
