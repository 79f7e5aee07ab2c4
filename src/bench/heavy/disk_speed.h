// What a guest's disk I/O loses to a served disk, against a plain file.
#pragma once

#include "bench/rig.h"

namespace unclone::bench {

Result<void> measure_disk_speed(Rig& rig, const Plan& plan);

}  // namespace unclone::bench
