// Reading a large file from a volume, against reading it from the sandbox's disk.
#pragma once

#include "bench/rig.h"

namespace unclone::bench {

/// It needs 512 MiB of disk, and leaves nothing behind.
Result<void> measure_volume_reads(Rig& rig, std::size_t rounds, Report& report);

}  // namespace unclone::bench
