// E2B's control API. Its paths have no prefix, or /v2, so it shares the listeners with /v1.
#pragma once

#include "api/log.h"
#include "api/proxy/proxy.h"
#include "fleet/local_node.h"

namespace unclone::api::e2b {

/// Answers the requests that are for that API, and passes the others on to `rest`.
http::Application with_control_api(http::Application rest, service::Service& service,
                                   fleet::LocalNode* node, proxy::Proxy& proxy, const Log& log);

}  // namespace unclone::api::e2b
