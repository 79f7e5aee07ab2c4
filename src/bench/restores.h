// Cold boots, bare restores and safe restores of one warm guest, and the memory of their clones.
#pragma once

#include "bench/report.h"
#include "catalog/templates.h"
#include "sandbox/host.h"

namespace unclone::bench {

Result<void> measure_restores(sandbox::Host& host, const catalog::Template& built,
                              std::size_t rounds, Report& report);

}  // namespace unclone::bench
