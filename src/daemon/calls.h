// What routes may ask of the daemon as a whole.
#pragma once

#include "api/context.h"
#include "daemon/host.h"
#include "http/server.h"

namespace unclone::daemon {

/// `server` must be there before the first call.
api::DaemonCalls daemon_calls(Host& host, std::optional<http::Server>& server,
                              api::proxy::Proxy& proxy);

}  // namespace unclone::daemon
