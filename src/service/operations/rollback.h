// Putting a sandbox back on one of its own checkpoints.
#pragma once

#include "service/steps/vm_switch.h"

namespace unclone::service {

struct Rollback {
  /// Works on a sandbox that is running, parked or lost. If it fails, the sandbox stays as it was.
  Result<SandboxRecord> operator()(const SandboxId& id, const SnapshotId& checkpoint,
                                   const SwitchOptions& options = {}) const;

  catalog::Database& database;
  const SandboxLocks& sandbox_locks;
  const VmSwitch& vm_switch;
};

}  // namespace unclone::service
