// Putting a sandbox back on one of its own snapshots. It keeps its ID, its identity and the
// secrets that it has now, beside any that the call gives.
#pragma once

#include "service/steps.h"
#include "service/vault.h"

namespace unclone::service {

struct RevertOptions {
  std::vector<SecretWish> secrets;
  /// Boots on the snapshot's disk, without its memory.
  bool cold = false;
};

/// Works on a sandbox that is parked or lost. If it fails before the thaw, the sandbox stays so.
Result<SandboxRecord> resume(Service& service, const SandboxId& id,
                             const RevertOptions& options = {});

/// Works on a sandbox that is running, parked or lost. If it fails, the sandbox stays as it was.
Result<SandboxRecord> rollback(Service& service, const SandboxId& id, const SnapshotId& checkpoint,
                               const RevertOptions& options = {});

// For recovery, after a crash in the middle of one of the above.
/// The new VM runs: gives up the park, and the places that its history no longer has.
Result<SandboxRecord> finish_switch(Service& service, const SandboxId& id,
                                    const std::string& reason);

}  // namespace unclone::service
