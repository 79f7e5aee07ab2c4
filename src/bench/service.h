// The daemon's operations, run on a home of their own: creates, the pool, forks and admission.
#pragma once

#include "bench/report.h"
#include "catalog/templates.h"
#include "daemon/host.h"

namespace unclone::bench {

/// `bare` is the snapshot for `restore_bare`.
Result<void> measure_service(daemon::Host& host, const catalog::Template& built,
                             const snapshots::Snapshot& bare, std::size_t rounds, Report& report);

}  // namespace unclone::bench
