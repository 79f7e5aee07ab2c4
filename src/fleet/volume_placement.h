// A volume lives on one node, and whatever uses it must go there.
#pragma once

#include "fleet/local_node.h"
#include "service/steps/mounts.h"

namespace unclone::fleet {

/// For a tenant's new volume. Its volumes are kept together, so that one sandbox can mount any of
/// them. Empty if no node takes one.
Result<std::optional<Node>> choose_volume_node(const LocalNode& self, const std::string& tenant);

/// Fails if that node is out of reach.
Result<Node> node_of(const LocalNode& self, const service::Whereabouts& place);

}  // namespace unclone::fleet
