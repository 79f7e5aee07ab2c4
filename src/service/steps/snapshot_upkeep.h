// Looking after what is stored: finding damage, and ending what has expired.
#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "config/config.h"
#include "service/capacity/loaded_snapshots.h"
#include "service/state/events.h"
#include "snapshots/repository.h"

namespace unclone::service {

struct Verification {
  SnapshotId snapshot;
  /// Empty if it is sound.
  std::string problem;
};

struct SnapshotUpkeep {
  /// If `error` is damage, records it. A damaged bake is retired, which takes it out of the pool,
  /// and its template is unhealthy until `heal` has run. Returns the error, with what will happen.
  Error note_damage(const catalog::SnapshotRecord& snapshot, Error error) const;
  /// Checks every byte of the snapshots, and reads what they share once. Those that are removed
  /// meanwhile may be left out.
  Result<std::vector<Verification>> verify(
      std::span<const catalog::SnapshotRecord> snapshots) const;
  bool scrub_is_due() const;
  /// Verifies every stored snapshot.
  Result<void> scrub() const;
  /// Its key is destroyed before this returns. So are those of a checkpoint's deltas and image that
  /// nothing else needs, unless a snapshot is being stored. Its data goes with the next sweep.
  Result<void> destroy_snapshot(const SnapshotId& id) const;
  /// For those keys. Fails with Fault::busy if something is still being stored at the deadline.
  Result<void> destroy_orphans(Deadline deadline) const;
  bool has_orphans() const;
  /// Sweeps now if that holds nobody up, and otherwise leaves that to the scheduler.
  void sweep_soon() const;
  /// Returns false if something is still being stored or verified at the deadline.
  Result<bool> sweep_now(Deadline deadline) const;
  Result<void> expire_snapshots() const;
  /// Unloads the snapshots that a sweep or another node has retired. Their standbys then end.
  Result<void> unload_retired() const;

  const config::Config& config;
  snapshots::Repository& repository;
  catalog::Database& database;
  const store::Store& store;
  snapshots::SnapshotStorage& storage;
  snapshots::LayerStore& layers;
  const snapshots::SweepLock& sweep_lock;
  Events& events;
  std::atomic<bool>& sweep_due;
  LoadedSnapshots& loaded;
  mutable std::mutex orphans_mutex;
  /// The deltas and images that removed checkpoints were the last to hold.
  mutable std::set<std::string> orphans;

 private:
  Path scrub_mark() const;
  Result<void> retire_and_remove(const SnapshotId& id) const;
  Result<void> check_stored(const SnapshotRecord& snapshot, snapshots::Sound& sound) const;
  Result<bool> is_still_stored(const SnapshotId& id) const;
  Result<std::string> note_problem(const SnapshotRecord& snapshot, const Error& error) const;
};

}  // namespace unclone::service
