// Looking after what is stored: finding damage, rebuilding templates, and ending what has expired.
#pragma once

#include "service/service.h"

namespace unclone::service {

/// If `error` is damage, records it. A damaged bake is retired, which takes it out of the pool, and
/// its template is unhealthy until `heal` has run. Returns the error, with what will happen.
Error note_damage(Service& service, const catalog::SnapshotRecord& snapshot, Error error);

struct Verification {
  SnapshotId snapshot;
  /// Empty if it is sound.
  std::string problem;
};

/// Checks every byte of the snapshots, and reads what they share once. Those that are removed
/// meanwhile may be left out.
Result<std::vector<Verification>> verify(Service& service,
                                         std::span<const catalog::SnapshotRecord> snapshots);

bool scrub_is_due(const Service& service);

/// Verifies every stored snapshot.
Result<void> scrub(Service& service);

/// Bakes an unhealthy template again, after building it from its recipe if a layer is damaged.
Result<void> heal(Service& service, const catalog::Template& built);

/// Its key is destroyed before this returns. Its data goes with the next sweep.
Result<void> destroy_snapshot(Service& service, const SnapshotId& id);

/// Sweeps now if nothing else is being stored, and otherwise leaves that to the keeper.
void sweep_soon(Service& service);

Result<void> expire_snapshots(Service& service);

/// Unloads the snapshots that a sweep or another node has retired. Their standbys then end.
Result<void> unload_retired(Service& service);

}  // namespace unclone::service
