// Running a parked or lost sandbox again.
#pragma once

#include "service/steps/capturer.h"
#include "service/steps/vm_switch.h"

namespace unclone::service {

struct Resume {
  /// Works on a sandbox that is parked or lost. If it fails before the thaw, the sandbox stays so.
  Result<SandboxRecord> operator()(const SandboxId& id, const SwitchOptions& options = {}) const;

  catalog::Database& database;
  const NodeRole& node_role;
  const SandboxLocks& sandbox_locks;
  const Capturer& capturer;
  const VmSwitch& vm_switch;
};

}  // namespace unclone::service
