// The capture path, for a sandbox whose turn is held.
#pragma once

#include "service/steps.h"

namespace unclone::service {

/// A snapshot of a held sandbox, and the record that it would have.
struct Captured {
  sandbox::Snapshot snapshot;
  SnapshotRecord record;
  /// For the copy of the sandbox's own pages, and for what storing it writes.
  std::shared_ptr<Charge> charge;
  DiskSpace::Claim claim;
};

/// For a fork or a checkpoint. The sandbox is renewed and runs again by the time that this returns.
/// So a snapshot is never used or stored while its source could still thaw unrenewed, and a crash
/// in here needs no more repair than a thaw. With `cold` it takes the disk alone.
Result<Captured> capture_and_carry_on(Service& service, Held& held, catalog::Occasion occasion,
                                      bool cold = false);

/// Copies nothing, so it needs no memory. The VM stays paused, and its brake must be lifted.
Result<Captured> capture_for_park(Service& service, const Held& held, bool cold);

/// The record of a snapshot of that sandbox.
SnapshotRecord record_of(const SandboxRecord& source, catalog::Occasion occasion,
                         catalog::Manifest manifest);

}  // namespace unclone::service
