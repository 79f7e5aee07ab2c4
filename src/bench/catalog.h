// How the catalog's operations scale with its size.
#pragma once

#include "bench/report.h"
#include "daemon/host.h"

namespace unclone::bench {

/// On tables of its own, in the kind of database that the host has.
Result<void> measure_catalog(daemon::Host& host, std::size_t rounds, Report& report);

}  // namespace unclone::bench
