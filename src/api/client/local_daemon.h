// Starting the daemon on demand.
#pragma once

#include "base/io/fd.h"
#include "config/config.h"

namespace unclone::api {

/// Of several that would start a daemon, one does.
Result<Fd> lock_daemon_start(const config::Config& config);

/// Returns once a daemon listens on the home's socket. One that this starts has our environment,
/// and runs until 'unclone shutdown'.
Result<void> ensure_daemon(const config::Config& config);

}  // namespace unclone::api
