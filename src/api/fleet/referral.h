// How a route says that a request is another node's to answer. The client never sees it.
#pragma once

#include "api/v1/call.h"
#include "service/fleet/placement.h"

namespace unclone::api::fleet {

/// A request passes through at most so many nodes, whatever they believe of each other.
inline constexpr unsigned kMostHops = 3;

http::Response refer_to(const service::Node& node);
/// The fencing number of that node, if the response is a referral.
std::optional<std::int64_t> referred_to(const http::Response& response);

/// Whether this node is to choose where the request's sandbox starts.
bool may_place(const service::Service& service, const http::Request& request);

/// The node that the owner names in the parameter `node`, or empty.
Result<std::optional<service::Node>> wanted_node(service::Service& service,
                                                 const http::Request& request);
Result<service::Node> node_named(service::Service& service, const std::string& name);

/// Empty if the sandbox is to be created here.
Result<std::optional<http::Response>> refer_create(const v1::Call& call,
                                                   const service::CreateRequest& request);

}  // namespace unclone::api::fleet
