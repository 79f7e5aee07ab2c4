// Putting a sandbox back on one of its own snapshots. It keeps its ID and its identity.
#pragma once

#include "service/steps.h"

namespace unclone::service {

/// If it fails, the sandbox stays parked.
Result<SandboxRecord> resume(Service& service, const SandboxId& id);

/// Works on a sandbox that is running, parked or lost. If it fails, the sandbox stays as it was.
Result<SandboxRecord> rollback(Service& service, const SandboxId& id, const SnapshotId& checkpoint);

// For recovery, after a crash in the middle of one of the above.
/// The new VM runs: gives up the park, and the places that its history no longer has.
Result<SandboxRecord> finish_switch(Service& service, const SandboxId& id);
/// The new VM is gone, and nobody was told of it: the park is still the sandbox.
Result<void> return_to_park(Service& service, const SandboxId& id);

}  // namespace unclone::service
