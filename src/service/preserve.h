// Storing a running sandbox: to stop it, or to return to it later.
#pragma once

#include "service/steps.h"

namespace unclone::service {

/// Once this returns, the sandbox is on disk and holds no process or memory. If it fails, the
/// sandbox runs on. `reason` is empty when its owner asked.
Result<SandboxRecord> park(Service& service, const SandboxId& id, const std::string& reason = {});
Result<SandboxRecord> park_held(Service& service, Held& held, const std::string& reason);
/// Its owner wants a sandbox parked that the daemon has parked already. From then on it is as if
/// the owner had been first.
Result<void> adopt_park(Service& service, const SandboxId& id);

/// The sandbox runs on, and so holds one of the checkpoint's places.
Result<SnapshotRecord> checkpoint(Service& service, const SandboxId& id, catalog::Policy policy,
                                  std::optional<Milliseconds> ttl, const std::string& name = {});

}  // namespace unclone::service
