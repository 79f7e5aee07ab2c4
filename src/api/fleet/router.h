// Any node answers any request: one for a sandbox that another node has is passed on to that one.
#pragma once

#include "api/fleet/peers.h"
#include "api/proxy/proxy.h"

namespace unclone::api::fleet {

/// Leaves to `rest` what is this node's to answer. The other node checks the caller, as this would.
http::Application with_forwarding(http::Application rest, service::Service& service,
                                  const proxy::Proxy& proxy, const Peers& peers);

}  // namespace unclone::api::fleet
