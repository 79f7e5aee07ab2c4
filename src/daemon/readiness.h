// Telling a service manager that the daemon serves, by the protocol of sd_notify(3).
#pragma once

#include "base/result.h"

namespace unclone::daemon {

bool has_service_manager();

/// Does nothing unless NOTIFY_SOCKET is set.
Result<void> announce_readiness();

}  // namespace unclone::daemon
