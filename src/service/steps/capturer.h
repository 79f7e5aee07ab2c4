// The daemon's way into sandbox::capture, for a sandbox that is locked.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "sandbox/capture.h"
#include "scan/issued/known_traces.h"
#include "service/capacity/admission.h"
#include "service/state/vault.h"
#include "service/steps/sandbox_locks.h"
#include "snapshots/pins.h"

namespace unclone::service {

/// A snapshot of a locked sandbox, and the record that it would have.
struct Captured {
  snapshots::Snapshot snapshot;
  SnapshotRecord record;
};

/// The record of a snapshot of that sandbox.
SnapshotRecord record_of(const SandboxRecord& source, catalog::Occasion occasion,
                         catalog::Manifest manifest);

void note_parked_in(SandboxRecord& record, const SnapshotRecord& park);

struct Capturer {
  /// For a fork or a checkpoint. The sandbox is renewed and runs again by the time that this
  /// returns. So a snapshot is never used or stored while its source could still thaw unrenewed,
  /// and a crash in here needs no more repair than a thaw.
  Result<Captured> capture_and_carry_on(LockedSandbox& locked, catalog::Occasion occasion,
                                        const sandbox::CaptureOptions& options) const;
  /// Copies nothing, so it needs no memory. The VM stays paused, and its brake must be lifted.
  Result<Captured> capture_for_park(const LockedSandbox& locked, bool cold) const;
  /// Stores the snapshot, and then in one transaction records it and changes its sandbox.
  Result<SandboxRecord> store_and_record(
      const Captured& captured, const std::function<Result<void>(SandboxRecord&)>& change) const;
  /// If the sandbox is lost and its disk is among the leftovers, stores that as a cold park.
  Result<void> store_lost_disk(LockedSandbox& locked) const;

  const config::Config& config;
  catalog::Database& database;
  const store::Store& store;
  snapshots::SnapshotStorage& storage;
  const snapshots::SweepLock& sweep_lock;
  vm::Factory& vms;
  Events& events;
  Leftovers& leftovers;
  PendingWrites& pending_writes;
  std::atomic<bool>& sweep_due;
  MemoryLedger& ledger;
  DiskSpace& disk_space;
  const Admission& admission;
  Metrics& metrics;
  mutable std::mutex storing_lost_disks;
  mutable scan::KnownTraces known_traces;

 private:
  void leave_out_freed_blocks(const vm::Guest& guest, const sandbox::CaptureOptions& options) const;
  Result<snapshots::Snapshot> capture_guest(const LockedSandbox& locked, const Vault& vault,
                                            const sandbox::CaptureOptions& options) const;
  void tell_capture(const SandboxRecord& source, catalog::Occasion occasion,
                    const Result<snapshots::Snapshot>& snapshot) const;
  Result<void> note_renewal(LockedSandbox& locked, const SnapshotId& snapshot,
                            Result<catalog::RenewalRecord> renewal) const;
  Result<void> note_holding(const LockedSandbox& locked) const;
  Result<void> leave_out_templates_image(const SandboxRecord& source,
                                         catalog::Manifest& manifest) const;
  void share_with_host(const LockedSandbox& locked,
                       const Result<snapshots::Snapshot>& snapshot) const;
};

}  // namespace unclone::service
