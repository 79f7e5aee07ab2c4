// Looking for secrets in a snapshot: those that were issued, and whatever looks like one.
#pragma once

#include "scan/issued/known_traces.h"
#include "scan/scanner.h"
#include "snapshots/layers.h"
#include "vm/factory.h"

namespace unclone::sandbox {

/// Notes in the snapshot which of `issued` it holds, and where. One that it does not hold is then
/// in none of its deltas nor its image either, not even overwritten. `guest` is the one that it was
/// taken from, running again. Returns how many bytes were new to the search.
Result<std::uint64_t> search_for_secrets(vm::Factory& vms, vm::Guest& guest,
                                         std::span<const snapshots::IssuedValue> issued,
                                         snapshots::Snapshot& snapshot, scan::KnownTraces& known,
                                         std::string_view tenant);

struct ScannedPart {
  /// "memory", "disk", "layer 2", or a file's name.
  std::string name;
  scan::Report report;
};

Result<std::vector<ScannedPart>> scan_snapshot(snapshots::LayerStore& layers,
                                               const snapshots::Snapshot& snapshot,
                                               const scan::Scanner& scanner);

/// Fails, listing them, if the snapshot has findings that `allowed` does not name.
Result<void> require_clean(snapshots::LayerStore& layers, const snapshots::Snapshot& snapshot,
                           std::vector<std::string> allowed);

}  // namespace unclone::sandbox
