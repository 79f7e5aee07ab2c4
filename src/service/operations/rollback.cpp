#include "service/operations/rollback.h"

namespace unclone::service {

Result<SandboxRecord> Rollback::operator()(const SandboxId& id, const SnapshotId& checkpoint,
                                           const SwitchOptions& options) const {
  LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::running, State::parked, State::lost}));
  const SnapshotRecord target = TRY(catalog::get_snapshot(database, checkpoint));
  if (target.tenant != locked.record.tenant) return checkpoint.missing();
  // Another sandbox's snapshot holds that one's host name, IDs and keys.
  if (target.occasion != catalog::Occasion::checkpoint || target.source != id) {
    return fail(Fault::conflict,
                "snapshot {} is not a checkpoint of sandbox {}; create a sandbox from it instead",
                checkpoint, id);
  }
  return vm_switch.run(locked, target, options, "rollback");
}

}  // namespace unclone::service
