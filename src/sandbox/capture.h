// The one way in which a snapshot is taken.
#pragma once

#include "catalog/sandboxes.h"
#include "vm/factory.h"

namespace unclone::sandbox {

enum class Workload : std::uint8_t {
  frozen,
  /// What other stacks do. It is for the controls of the audit and the benchmark, and for a guest
  /// that has no workload yet.
  running,
};

struct CaptureOptions {
  Workload workload = Workload::frozen;
  /// The disk gets what is in the page cache, so that it is whole without the memory.
  bool flush = false;
  /// Takes the disk alone.
  bool cold = false;
  /// Copies nothing. The VM stays paused, and must do so for as long as the snapshot is used.
  bool in_place = false;
  /// The clones that will start from it at once.
  std::size_t copies = 0;
  /// Asked for the host memory that the snapshot needs, before the guest is disturbed.
  std::function<Result<void>(std::uint64_t bytes)> admit_memory;
};

/// Leaves the workload frozen. The caller drops the guest, or calls one of the two below.
/// After a failure the workload runs again.
Result<snapshots::Snapshot> capture(vm::Factory& vms, vm::Guest& guest,
                                    const CaptureOptions& options = {});

/// A guest that runs on after a capture is a descendant like any other, so it is renewed too.
/// If that fails it runs on all the same, and the caller must drop the snapshot.
Result<catalog::RenewalRecord> carry_on(const config::Settings& settings, vm::Guest& guest);

/// Merges the deltas of a guest and of its latest snapshot, where that is due. The guest runs.
Result<void> compact(const config::Settings& settings, vm::Guest& guest,
                     snapshots::Snapshot& snapshot);

/// Lets the workload run after a capture whose snapshot is dropped. With no second descendant there
/// is nothing to renew. Does not wait: the agent may be the reason for the failure.
void abandon_capture(const vm::Guest& guest);

}  // namespace unclone::sandbox
