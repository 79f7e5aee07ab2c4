// Any node answers any request: one for a sandbox that another node has is passed on to that one.
#pragma once

#include "fleet/lease_monitor.h"
#include "fleet/local_node.h"
#include "http/message.h"

namespace unclone::fleet {

/// The sandbox that a request is about.
struct Subject {
  SandboxId id;
  /// If it is for one.
  std::optional<std::uint16_t> port;
  /// What follows the ID in the path.
  std::string action;
};

/// What only the API can read in a request.
struct RequestReader {
  std::function<std::optional<Subject>(const http::Request&)> subject_of;
  /// The node that its sender chose, and may choose.
  std::function<Result<std::optional<Node>>(const http::Request&)> wanted_node;
};

/// Leaves to `rest` what is this node's to answer. The other node checks the caller, as this would.
http::Application with_forwarding(http::Application rest, const LocalNode& self,
                                  RequestReader reader);

}  // namespace unclone::fleet
