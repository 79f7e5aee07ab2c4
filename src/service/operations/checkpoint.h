// Storing a snapshot of a sandbox that runs on.
#pragma once

#include "service/capacity/quotas.h"
#include "service/steps/capturer.h"

namespace unclone::service {

struct CheckpointRequest {
  catalog::Policy policy;
  std::optional<Milliseconds> ttl;
  std::string name;
  /// Takes the disk alone.
  bool cold = false;
};

struct Checkpoint {
  /// The sandbox runs on, and so holds one of the checkpoint's descendant slots.
  Result<SnapshotRecord> operator()(const SandboxId& id, CheckpointRequest request) const;

  catalog::Database& database;
  const snapshots::SweepLock& sweep_lock;
  const NodeRole& node_role;
  Events& events;
  const Quotas& quotas;
  const SandboxLocks& sandbox_locks;
  const Capturer& capturer;

 private:
  Result<void> inherit_ban(const SandboxId& id, catalog::Policy& policy) const;
};

}  // namespace unclone::service
