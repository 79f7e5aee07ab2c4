// The one way in which a snapshot is taken.
#pragma once

#include "catalog/sandboxes.h"
#include "sandbox/capture_options.h"
#include "vm/factory.h"

namespace unclone::sandbox {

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
