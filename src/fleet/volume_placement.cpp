#include "fleet/volume_placement.h"

#include "base/digest.h"

namespace unclone::fleet {

Result<std::optional<Node>> choose_volume_node(const LocalNode& self, const std::string& tenant) {
  const std::vector<catalog::VolumeRecord> volumes =
      TRY(catalog::list_volumes(self.database, tenant));
  std::vector<Node> nodes = self.nodes();
  std::erase_if(nodes, [](const Node& node) { return !node.alive || node.load.draining; });
  if (nodes.empty()) return std::nullopt;
  // The digest spreads tenants, and has first volumes that are made at once go to the same node.
  return std::ranges::max(nodes, {}, [&](const Node& node) {
    return std::pair(std::ranges::count(volumes, node.traits.name, &catalog::VolumeRecord::node),
                     Digest().add_field(tenant).add_field(node.traits.name).finish());
  });
}

Result<Node> node_of(const LocalNode& self, const service::Whereabouts& place) {
  const bool is_here = place.node == self.traits.name;
  const std::optional<Node> node = TRY(self.membership.monitor.find([&](const Node& one) {
    return is_here ? one.fence == self.fence() : one.alive && one.traits.name == place.node;
  }));
  if (node) return *node;
  return place.out_of_reach();
}

}  // namespace unclone::fleet
