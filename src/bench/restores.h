// Cold boots, bare restores and safe restores of one warm guest, and the memory of their clones.
#pragma once

#include "bench/report.h"
#include "catalog/templates.h"
#include "daemon/host.h"

namespace unclone::bench {

/// A guest as other stacks restore it: with no renewal, network or confinement.
Result<vm::Guest> restore_bare(daemon::Host& host, const snapshots::Snapshot& running);

/// Returns the snapshot of its bare restores.
Result<snapshots::Snapshot> measure_restores(daemon::Host& host, const catalog::Template& built,
                                             std::size_t rounds, Report& report);

}  // namespace unclone::bench
