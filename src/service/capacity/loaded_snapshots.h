// Snapshots that were lately restored, kept decrypted and verified for the next restore.
#pragma once

#include "catalog/snapshots.h"
#include "service/state/named_locks.h"
#include "snapshots/storage.h"

namespace unclone::service {

class LoadedSnapshots {
 public:
  explicit LoadedSnapshots(snapshots::SnapshotStorage& storage) : storage_(&storage) {}

  /// Of many callers at once, one reads it from the store.
  Result<std::shared_ptr<const snapshots::Snapshot>> get(const catalog::SnapshotRecord& record);

  std::vector<SnapshotId> ids();
  void drop(const SnapshotId& id);
  /// Drops those that were not asked for in a while, or all of them.
  void drop_unused(bool all = false);
  /// Drops the checkpoints of a sandbox that has stopped running, as they have its disk in the
  /// clear.
  void drop_those_of(const SandboxId& source);

 private:
  struct Entry {
    std::shared_ptr<const snapshots::Snapshot> snapshot;
    Deadline kept_until;
    bool is_bake = false;
    SandboxId source;
  };

  std::shared_ptr<const snapshots::Snapshot> find(const SnapshotId& id, Milliseconds keep);

  void keep_few_checkpoints();

  snapshots::SnapshotStorage* storage_;
  NamedLocks loading_;
  std::mutex mutex_;
  std::map<SnapshotId, Entry> entries_;
};

}  // namespace unclone::service
