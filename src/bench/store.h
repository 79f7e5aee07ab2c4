// Storing, loading and scanning a snapshot, against the usual tools on the same bytes.
#pragma once

#include "bench/report.h"
#include "catalog/templates.h"
#include "daemon/host.h"

namespace unclone::bench {

/// Works in stores of its own, in a folder.
Result<void> measure_store(daemon::Host& host, const catalog::Template& built, std::size_t rounds,
                           Report& report);

}  // namespace unclone::bench
