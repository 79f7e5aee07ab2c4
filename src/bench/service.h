// The daemon's operations, run on a home of their own: the pool, forks and admission.
#pragma once

#include "bench/report.h"
#include "catalog/templates.h"
#include "sandbox/host.h"

namespace unclone::bench {

/// Compares with the figure bare_restore, which the report must already have.
Result<void> measure_service(sandbox::Host& host, const catalog::Template& built,
                             std::size_t rounds, Report& report);

}  // namespace unclone::bench
