// The children of a fork that start on other nodes. Their snapshot travels through the store.
#pragma once

#include "fleet/local_node.h"
#include "service/state/node_role.h"

namespace unclone::fleet {

/// Sent between nodes: fields may only be appended.
struct RemoteForkOrder {
  /// That of the node which has reserved them.
  std::int64_t lease = 0;
  std::vector<SandboxId> children;
  std::vector<std::string> environment;
};

/// Where one node asks another to start them.
inline constexpr const char* kRemoteForkTarget = "/node/children";

/// Those of a fork's children that this node has no room for. After a failure of their start
/// nothing is left of any child, unless a node that has some is out of reach.
service::RemoteChildren plan_remote_children(const LocalNode& self, service::Instance& parent,
                                             std::size_t count);

/// The other node's side. `request` is the body that was sent to kRemoteForkTarget.
Result<void> start_remote_children(const LocalNode& self, std::string_view request);

}  // namespace unclone::fleet
