#include "service/operations/checkpoint.h"

#include "catalog/descendant_slots.h"

namespace unclone::service {

/// A sandbox that may not be copied may still be rolled back, and its checkpoints inherit the ban.
Result<void> Checkpoint::inherit_ban(const SandboxId& id, catalog::Policy& policy) const {
  Result<void> copyable = catalog::check_copyable(database, id);
  if (copyable || copyable.error().fault != Fault::refused || policy.max_live != 1) return copyable;
  policy.copyable = false;
  return {};
}

Result<SnapshotRecord> Checkpoint::operator()(const SandboxId& id,
                                              CheckpointRequest request) const {
  LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::running}));
  const std::string tenant = locked.record.tenant;
  const Result<void> allowed =
      inherit_ban(id, request.policy).and_then([&] { return quotas.check_checkpoints(tenant, 1); });
  TRY(events.tell_policy(locked.record, locked.record.snapshot, allowed));
  const snapshots::Lock no_sweeps = TRY(sweep_lock.hold_off());
  Captured captured = TRY(capturer.capture_and_carry_on(locked, catalog::Occasion::checkpoint,
                                                        {.flush = true, .cold = request.cold}));
  SnapshotRecord& mark = captured.record;
  mark.policy = request.policy;
  if (request.ttl) mark.expires = mark.created + request.ttl->count();
  TRY(node_role.forget_limits(*locked.instance));
  TRY(capturer.store_and_record(captured, [&](SandboxRecord& record) -> Result<void> {
    TRY(quotas.check_checkpoints(tenant, 0));
    if (!request.name.empty()) TRY(catalog::name_snapshot(database, mark, request.name));
    record.snapshot = mark.id();
    return catalog::keep_descendant_slot(database, record.snapshot, id);
  }));
  return mark;
}

}  // namespace unclone::service
