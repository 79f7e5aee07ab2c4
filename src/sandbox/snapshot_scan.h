// The scan of a snapshot for whatever looks like a secret, and for where that is.
//
// A value is no secret if a public package or image shipped it, wherever its copies are. A key that
// each clone gets anew is none in its own file, but is one in a process that lives on.
#pragma once

#include "scan/scanner.h"
#include "snapshots/layers.h"
#include "vm/factory.h"

namespace unclone::sandbox {

struct PlacedFinding {
  scan::Finding found;
  /// "memory", "disk", "layer 2", or a file's name.
  std::string part;
  /// Printable, as the names of the processes are.
  std::vector<std::string> files;
  std::vector<wire::Holder> processes;
  /// For people: "in /srv/key", "in the memory of nginx (PID 81)", or why it is in neither.
  std::string where;
};

struct ScanOutcome {
  bool clean() const { return findings.empty() && unfinished.empty(); }

  std::vector<PlacedFinding> findings;
  /// The parts that have too much to go through.
  std::vector<std::string> unfinished;
};

Result<ScanOutcome> scan_snapshot(vm::Factory& vms, snapshots::LayerStore& layers,
                                  const snapshots::Snapshot& snapshot,
                                  const scan::Scanner& scanner);

/// Fails, listing them, if the snapshot has findings that `allowed` does not name.
Result<void> require_clean(vm::Factory& vms, snapshots::LayerStore& layers,
                           const snapshots::Snapshot& snapshot, std::vector<std::string> allowed);

/// For Recipe::published, if that layer is of a public image.
Result<std::vector<std::string>> digests_of_findings(const Path& layer);

}  // namespace unclone::sandbox
