// Whether a clone's cost grows with the size of its template's image.
#pragma once

#include "bench/report.h"
#include "catalog/templates.h"
#include "daemon/host.h"

namespace unclone::bench {

/// Needs 4 GiB of disk for a moment.
Result<void> measure_large_image(daemon::Host& host, const catalog::Template& built,
                                 std::size_t rounds, Report& report);

}  // namespace unclone::bench
