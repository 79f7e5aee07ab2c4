// Looking for secrets in a snapshot: those that were issued, and whatever looks like one.
#pragma once

#include "scan/scanner.h"
#include "snapshots/layers.h"
#include "vm/chosen_vmm.h"
#include "vm/guest.h"

namespace unclone::sandbox {

/// Notes in the snapshot which of `issued` it holds, and where. `guest` is the one that it was
/// taken from, running again, and is asked whose memory that is.
Result<void> search_for_secrets(vm::ChosenVmm& chosen, const vm::Guest& guest,
                                std::span<const snapshots::IssuedValue> issued,
                                snapshots::Snapshot& snapshot);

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
