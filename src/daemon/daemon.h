// The daemon, from its lock to its exit.
#pragma once

#include "config/config.h"

namespace unclone::daemon {

/// Returns only if the daemon cannot start. Otherwise the process ends with it, and its VMs run on.
/// A `detached` daemon logs to a file in the home, and closes its standard error once it serves.
Result<void> serve(const config::Config& config, bool detached);

}  // namespace unclone::daemon
