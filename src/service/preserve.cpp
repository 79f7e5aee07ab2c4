#include "service/preserve.h"

#include <fcntl.h>

#include "catalog/places.h"
#include "sandbox/capture.h"
#include "sandbox/sweep.h"
#include "service/capturing.h"
#include "service/fleet/duties.h"

namespace unclone::service {
namespace {

/// Stores the snapshot, and then in one transaction records it and changes its sandbox.
Result<SandboxRecord> store_and_record(Service& service, const Captured& captured,
                                       const std::function<Result<void>(SandboxRecord&)>& change) {
  const auto steps = [&]() -> Result<SandboxRecord> {
    TRY(service.host->shelf.save(captured.snapshot, captured.record));
    return catalog::amend_sandbox(
        service.database(), captured.record.source, [&](SandboxRecord& record) {
          return catalog::add_snapshot(service.database(), captured.record).and_then([&] {
            return change(record);
          });
        });
  };
  Result<SandboxRecord> outcome = steps();
  if (!outcome) service.sweep_due = true;
  return outcome;
}

Result<void> check_checkpoint_quota(Service& service, const std::string& tenant,
                                    std::int64_t more) {
  TRY(check_quota(service, tenant, 0, 0, 0));
  const std::optional<std::int64_t> most = service.config.quota_of(tenant).checkpoints;
  if (!most || std::cmp_less_equal(
                   TRY(catalog::count_checkpoints(service.database(), tenant)) + more, *most))
    return {};
  return fail(Fault::over_quota, "tenant {} has max_checkpoints = {}", tenant, *most);
}

/// A sandbox that may not be copied may still be rolled back, and its checkpoints inherit the ban.
Result<void> inherit_ban(Service& service, const SandboxId& id, catalog::Policy& policy) {
  Result<void> copyable = catalog::check_copyable(service.database(), id);
  if (copyable || copyable.error().fault != Fault::refused || policy.max_live != 1) return copyable;
  policy.copyable = false;
  return {};
}

void note_reason(SandboxRecord& parked, const std::string& reason) {
  parked.details.reason = reason;
  if (reason.empty() && parked.details.lease_ms) parked.expires.reset();
}

void note_parked_in(SandboxRecord& record, const SnapshotRecord& park) {
  record.parked_in = park.id();
  record.details.cold = park.manifest.cold;
  record.details.disk_used = park.manifest.size();
}

}  // namespace

Result<SandboxRecord> park(Service& service, const SandboxId& id, const std::string& reason,
                           bool cold) {
  Held held = TRY(hold(service, id, {State::running}));
  return park_held(service, held, reason, cold);
}

Result<SandboxRecord> park_held(Service& service, Held& held, const std::string& reason,
                                bool cold) {
  // Taken first, so that the guest is not frozen while a sweep finishes.
  const sandbox::Lock no_sweeps = TRY(sandbox::hold_off_sweeps(*service.host));
  // The most that its guest can have to flush.
  TRY(service.disk.admit_park(held.resident->measure()));
  // Root in a guest can undo its freeze, and the park's one place may soon be taken elsewhere.
  TRY(forget_limits(service, *held.resident));
  const std::shared_ptr<void> lifted = held.resident->brake.lift();
  const Captured captured = TRY(capture_for_park(service, held, cold));
  Result<SandboxRecord> parked = store_and_record(service, captured, [&](SandboxRecord& record) {
    record.state = State::parked;
    note_parked_in(record, captured.record);
    note_reason(record, reason);
    if (cold && !captured.record.manifest.flushed && reason.empty())
      record.details.reason = "its guest could not flush its last writes";
    return Result<void>();
  });
  if (!parked) {
    sandbox::abandon_capture(held.resident->guest());
    tell_state(service, held.record,
               "running, as it could not be parked: " + parked.error().message, false);
    return parked;
  }
  service.roster.replace(parked->id, nullptr, wrong_state(*parked).value());
  tell_state(service, *parked, reason.empty() ? "parked" : "parked: " + reason);
  return parked;
}

Result<void> adopt_park(Service& service, const SandboxId& id) {
  const Held held = TRY(hold(service, id, {State::parked}));
  TRY(catalog::amend_sandbox(service.database(), id, [](SandboxRecord& record) {
    note_reason(record, {});
    return Result<void>();
  }));
  return {};
}

Result<void> store_lost_disk(Service& service, Held& held) {
  const SandboxRecord& lost = held.record;
  const std::shared_ptr<Leftover> left = service.leftovers.find(lost.id);
  if (lost.state != State::lost || !left) return {};
  if (lost.parked_in.text.empty() && lost.details.folder == left->folder.path().filename()) {
    // A power cut leaves many, and room is kept for one.
    const std::scoped_lock one_at_a_time(service.storing_lost_disks);
    const sandbox::Lock no_sweeps = TRY(sandbox::hold_off_sweeps(*service.host));
    Fd disk = TRY(Fd::open(left->folder / vmm::kDiskFile, O_RDONLY));
    TRY(service.disk.admit_park(service.config.host.s3 ? 0 : sandbox::space_taken(disk)));
    const catalog::Manifest manifest{.id = SnapshotId::random(),
                                     .blueprint = TRY(blueprint_of(service, lost)),
                                     .generation = lost.details.renewal.generation};
    Captured captured{TRY(sandbox::snapshot_of_disk(manifest, std::move(disk)))};
    captured.record = record_of(lost, catalog::Occasion::park, captured.snapshot.manifest);
    held.record = TRY(store_and_record(service, captured, [&](SandboxRecord& record) {
      note_parked_in(record, captured.record);
      return Result<void>();
    }));
    service.events.publish(
        {"capture", lost.tenant, lost.id, lost.parked_in, true, "the disk of a lost sandbox"});
  }
  service.leftovers.drop(lost.id);
  return {};
}

Result<SnapshotRecord> checkpoint(Service& service, const SandboxId& id,
                                  CheckpointRequest request) {
  Held held = TRY(hold(service, id, {State::running}));
  const std::string tenant = held.record.tenant;
  const Result<void> allowed = inherit_ban(service, id, request.policy).and_then([&] {
    return check_checkpoint_quota(service, tenant, 1);
  });
  TRY(tell_policy(service, held.record, held.record.snapshot, allowed));
  const sandbox::Lock no_sweeps = TRY(sandbox::hold_off_sweeps(*service.host));
  Captured captured =
      TRY(capture_and_carry_on(service, held, catalog::Occasion::checkpoint, request.cold));
  SnapshotRecord& mark = captured.record;
  mark.policy = request.policy;
  if (request.ttl) mark.expires = mark.created + request.ttl->count();
  TRY(forget_limits(service, *held.resident));
  TRY(store_and_record(service, captured, [&](SandboxRecord& record) -> Result<void> {
    TRY(check_checkpoint_quota(service, tenant, 0));
    if (!request.name.empty()) TRY(catalog::name_snapshot(service.database(), mark, request.name));
    record.snapshot = mark.id();
    return catalog::keep_place(service.database(), record.snapshot, id);
  }));
  return mark;
}

}  // namespace unclone::service
