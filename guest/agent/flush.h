// Writing the page cache to the sandbox's disk.
#pragma once

#include "base/result.h"

namespace unclone::agent {

/// Not sync, which would wait for a frozen FUSE server.
Result<void> flush_disk();

/// While the workload runs: flushes until little is left, or the workload writes nearly as fast.
void flush_ahead();

}  // namespace unclone::agent
