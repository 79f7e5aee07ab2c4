// What the hooks in guests' programs cost, against the same programs without them.
#pragma once

#include "bench/report.h"
#include "daemon/host.h"

namespace unclone::bench {

Result<void> measure_hooks(daemon::Host& host, const snapshots::Snapshot& snapshot,
                           std::size_t rounds, Report& report);

}  // namespace unclone::bench
