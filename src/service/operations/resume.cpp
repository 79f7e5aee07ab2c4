#include "service/operations/resume.h"

namespace unclone::service {

Result<SandboxRecord> Resume::operator()(const SandboxId& id, const SwitchOptions& options) const {
  LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::parked, State::lost}));
  TRY(capturer.store_lost_disk(locked));
  if (locked.record.parked_in.text.empty()) {
    const std::string& node = locked.record.details.node;
    return fail(Fault::conflict,
                "sandbox {} is lost, and {}; it can be rolled back to a checkpoint", id,
                node_role.in_fleet() && node != node_role.name
                    ? fmt::format("its disk is on node {}, which has not stored it yet", node)
                    : "its disk was not kept");
  }
  const SnapshotRecord park = TRY(catalog::get_snapshot(database, locked.record.parked_in));
  return vm_switch.run(locked, park, options, "resume");
}

}  // namespace unclone::service
