// How the catalog's operations scale with its size.
#pragma once

#include "bench/report.h"
#include "sandbox/host.h"

namespace unclone::bench {

/// On tables of its own, in the kind of database that the host has.
Result<void> measure_catalog(sandbox::Host& host, std::size_t rounds, Report& report);

}  // namespace unclone::bench
