// Replacing this process with a new run of the same command line, under the same PID.
#pragma once

#include "base/result.h"

namespace unclone {

/// `folder` is where the process was started. Returns only if it fails.
Result<void> start_over(const Path& folder);

}  // namespace unclone
