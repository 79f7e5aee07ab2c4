// What the search for generators adds to the fork of a sandbox with a large heap.
#pragma once

#include "bench/report.h"
#include "daemon/host.h"

namespace unclone::bench {

/// Always in the template `runtimes`, which has the programs.
Result<void> measure_search(daemon::Host& host, std::size_t rounds, Report& report);

}  // namespace unclone::bench
