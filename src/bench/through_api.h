// What the API adds to a command and to a file's transfer, beside the bare channel to the same
// guest.
#pragma once

#include "bench/report.h"
#include "bench/rig.h"
#include "daemon/host.h"

namespace unclone::bench {

Result<void> measure_api(daemon::Host& host, const catalog::Template& built, std::size_t rounds,
                         Report& report);

}  // namespace unclone::bench
