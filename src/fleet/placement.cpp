#include "fleet/placement.h"

#include "catalog/templates.h"
#include "vmm/compatibility.h"

namespace unclone::fleet {
namespace {

bool could_run(const Node& node, const Need& need) {
  const std::string offered = node.traits.compatibility + node.traits.particulars;
  return node.alive && !node.load.draining &&
         (need.compatibility.empty() || !vmm::find_difference(need.compatibility, offered));
}

double merit(const Node& node, const Need& need, std::int64_t own) {
  const catalog::NodeLoad& load = node.load;
  double merit = static_cast<double>(load.free_memory) /
                 static_cast<double>(std::max<std::uint64_t>(load.memory_limit, 1));
  if (load.free_memory >= need.memory) merit += 2;
  if (std::ranges::find_first_of(load.images, need.images) != load.images.end()) merit += 0.25;
  if (node.fence == own) return merit + 0.05;
  // Nodes that know the same must not all choose the same.
  return merit + (static_cast<double>(random_number() % 40) / 1000);
}

/// Admission counts those that are being restored at their nominal size.
std::size_t room_for(const Node& node, const Need& need, std::uint64_t each) {
  const std::uint64_t free = node.load.free_memory;
  const std::uint64_t restoring = node.traits.width * need.memory;
  if (!could_run(node, need)) return 0;
  if (free < restoring) return free / need.memory;
  return node.traits.width + ((free - restoring) / std::max<std::uint64_t>(each, 1));
}

}  // namespace

Need need_of(const catalog::Manifest& snapshot) {
  if (snapshot.cold) return {snapshot.blueprint.size.memory};
  return {snapshot.blueprint.size.memory, snapshot.blueprint.compatibility, {snapshot.memory}};
}

Result<Need> need_of(const LocalNode& self, const service::CreateRequest& request) {
  if (request.snapshot) {
    catalog::Manifest origin =
        TRY(catalog::get_snapshot(self.database, *request.snapshot)).manifest;
    origin.cold |= request.cold;
    return need_of(origin);
  }
  const auto of_image = TRY(service::recipe_of_image(request.template_name));
  const auto built = TRY(catalog::find_template(self.database, request.tenant,
                                                of_image ? of_image->name : request.template_name));
  Need need{request.memory.value_or(built ? built->content.recipe.size.memory : 0)};
  if (!built) return need;
  for (const catalog::SnapshotRecord& bake : TRY(catalog::all_bakes(self.database, built->build))) {
    const bool serves_it = bake.tenant == request.tenant || bake.manifest.is_shared_bake;
    if (serves_it && bake.manifest.blueprint.size.memory == need.memory)
      need.images.push_back(bake.manifest.memory);
  }
  return need;
}

const Node* choose_node(std::span<const Node> nodes, const Need& need, std::int64_t own) {
  const Node* best = nullptr;
  double most = -1;
  for (const Node& node : nodes) {
    if (!could_run(node, need)) continue;
    if (const double its = merit(node, need, own); its > most)
      std::tie(best, most) = std::pair(&node, its);
  }
  return best;
}

std::optional<Node> choose_other_node(const LocalNode& self, const Need& need) {
  const std::vector<Node> nodes = self.nodes();
  const Node* const best = choose_node(nodes, need, self.fence());
  if (best == nullptr || best->fence == self.fence()) return std::nullopt;
  // A guess, until the node has measured it.
  self.membership.monitor.note_memory_taken(best->fence, need.memory / 4);
  return *best;
}

std::vector<Share> divide_fork(std::span<const Node> nodes, const Need& need, std::int64_t own,
                               std::uint64_t each, std::size_t count) {
  std::vector<Node> others;
  for (const Node& node : nodes) {
    if (node.fence == own) count -= std::min(count, room_for(node, need, each));
    if (node.fence != own) others.push_back(node);
  }
  std::vector<Share> shares;
  while (count > 0) {
    const Node* const best = choose_node(others, need, own);
    if (best == nullptr) break;
    const Share share{*best, std::min(count, room_for(*best, need, each))};
    count -= share.count;
    if (share.count > 0) shares.push_back(share);
    std::erase_if(others, [&](const Node& node) { return node.fence == share.node.fence; });
  }
  return shares;
}

}  // namespace unclone::fleet
