// Storing a running sandbox: to stop it, or to return to it later.
#pragma once

#include "service/steps.h"

namespace unclone::service {

/// Once this returns, the sandbox is on disk and holds no process or memory. If it fails, the
/// sandbox runs on. `reason` is empty when its owner asked. With `cold` its memory is not kept.
Result<SandboxRecord> park(Service& service, const SandboxId& id, const std::string& reason = {},
                           bool cold = false);
Result<SandboxRecord> park_held(Service& service, Held& held, const std::string& reason,
                                bool cold = false);
/// If the sandbox is lost and its disk is among the leftovers, stores that as a cold park.
Result<void> store_lost_disk(Service& service, Held& held);
/// Its owner wants a sandbox parked that the daemon has parked already. From then on it is as if
/// the owner had been first.
Result<void> adopt_park(Service& service, const SandboxId& id);

struct CheckpointRequest {
  catalog::Policy policy;
  std::optional<Milliseconds> ttl;
  std::string name;
  /// Takes the disk alone.
  bool cold = false;
};

/// The sandbox runs on, and so holds one of the checkpoint's places.
Result<SnapshotRecord> checkpoint(Service& service, const SandboxId& id, CheckpointRequest request);

}  // namespace unclone::service
