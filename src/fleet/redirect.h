// How a route says that a request is another node's to answer. The client never sees it.
#pragma once

#include "fleet/lease_monitor.h"
#include "fleet/local_node.h"
#include "http/message.h"

namespace unclone::fleet {

/// A request passes through at most so many nodes, whatever they believe of each other.
inline constexpr unsigned kMostHops = 3;

http::Response redirect_to(const Node& node);
/// The fencing number of that node, if the response is a redirect.
std::optional<std::int64_t> redirect_target(const http::Response& response);

/// Whether this node is to choose where the request's sandbox starts.
bool may_place(const LocalNode& self, const http::Request& request);

}  // namespace unclone::fleet
