// Many live clones: what they cost while idle, and what they add to the cost of each request.
#pragma once

#include "bench/report.h"
#include "bench/rig.h"
#include "daemon/host.h"

namespace unclone::bench {

Result<void> measure_crowd(daemon::Host& host, const catalog::Template& built, std::size_t rounds,
                           Report& report);

}  // namespace unclone::bench
