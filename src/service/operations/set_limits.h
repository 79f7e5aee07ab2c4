// Changing how many sandboxes may run on from a checkpoint, and when it expires.
#pragma once

#include "service/state/events.h"
#include "service/state/named_locks.h"
#include "service/state/node_role.h"
#include "snapshots/repository.h"

namespace unclone::service {

/// What is empty stays as it is. What holds an empty value has no limit from now on.
struct LimitsRequest {
  std::optional<std::optional<std::int64_t>> max_live;
  std::optional<std::optional<std::int64_t>> max_restores;
  /// From now.
  std::optional<std::optional<Milliseconds>> ttl;
  /// For the event.
  std::string asked_by;
};

struct SetLimits {
  /// If it fails or the daemon dies, each limit is either the old or the new one.
  Result<SnapshotRecord> operator()(const SnapshotId& id, const LimitsRequest& request) const;

  catalog::Database& database;
  const snapshots::SnapshotStorage& storage;
  const snapshots::SweepLock& sweep_lock;
  const snapshots::Coordinator& coordinator;
  const NodeRole& node_role;
  NamedLocks& locks;
  Events& events;

 private:
  Result<SnapshotRecord> find_checkpoint(const SnapshotId& id) const;
  Result<void> check_allowed(const SnapshotRecord& before, const catalog::Policy& wanted) const;
  Result<void> change(const SnapshotRecord& before, const SnapshotRecord& after) const;
};

}  // namespace unclone::service
