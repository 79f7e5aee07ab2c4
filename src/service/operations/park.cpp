#include "service/operations/park.h"

namespace unclone::service {
namespace {

void note_reason(SandboxRecord& parked, const std::string& reason) {
  parked.details.reason = reason;
  if (reason.empty() && parked.details.resume_ttl_ms) parked.expires.reset();
}

}  // namespace

Result<SandboxRecord> Park::operator()(const SandboxId& id, const std::string& reason,
                                       bool cold) const {
  LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::running}));
  return with_lock(locked, reason, cold);
}

Result<SandboxRecord> Park::with_lock(LockedSandbox& locked, const std::string& reason,
                                      bool cold) const {
  // Taken first, so that the guest is not frozen while a sweep finishes.
  const snapshots::Lock no_sweeps = TRY(sweep_lock.hold_off());
  // The most that its guest can have to flush.
  TRY(disk_space.admit_park(locked.instance->measure()));
  // Root in a guest can undo its freeze, and the park's one descendant slot may soon be taken
  // elsewhere.
  TRY(node_role.forget_limits(*locked.instance));
  const std::shared_ptr<void> lifted = locked.instance->brake.lift();
  const Captured captured = TRY(capturer.capture_for_park(locked, cold));
  Result<SandboxRecord> parked = capturer.store_and_record(captured, [&](SandboxRecord& record) {
    record.state = State::parked;
    note_parked_in(record, captured.record);
    note_reason(record, reason);
    if (cold && !captured.record.manifest.flushed && reason.empty())
      record.details.reason = "its guest could not flush its last writes";
    return Result<void>();
  });
  if (!parked) {
    sandbox::abandon_capture(locked.instance->guest());
    events.tell_state(locked.record,
                      "running, as it could not be parked: " + parked.error().message, false);
    return parked;
  }
  instances.replace(parked->id, nullptr, wrong_state(*parked).value());
  events.tell_state(*parked, reason.empty() ? "parked" : "parked: " + reason);
  return parked;
}

Result<void> Park::adopt(const SandboxId& id) const {
  const LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::parked}));
  TRY(catalog::amend_sandbox(database, id, [](SandboxRecord& record) {
    note_reason(record, {});
    return Result<void>();
  }));
  return {};
}

}  // namespace unclone::service
