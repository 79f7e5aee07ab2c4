// The routes of a fleet's nodes.
#include "api/access.h"
#include "api/json.h"
#include "api/v1/views.h"
#include "fleet/drain.h"
#include "fleet/redirect.h"

namespace unclone::api::v1 {
namespace {

std::string_view state_of(const fleet::Node& node) {
  if (!node.alive) return "silent";
  return node.load.draining ? "draining" : "ready";
}

Result<Response> list_nodes(const Call& call) {
  if (call.node == nullptr) return fleet::not_in_a_fleet();
  TRY(call.node->membership.monitor.look());
  Json items = Json::array();
  for (const fleet::Node& node : call.node->nodes()) {
    items.push_back({{"id", node.traits.name},
                     {"state", state_of(node)},
                     {"address", node.traits.address},
                     {"lease", node.fence},
                     {"version", node.traits.version},
                     {"vmm", node.traits.compatibility},
                     {"sandboxes", node.load.sandboxes},
                     {"free_memory_mib", node.load.free_memory / kMiB},
                     {"memory_limit_mib", node.load.memory_limit / kMiB}});
  }
  return json_response({{"items", items}});
}

Result<Response> drain_node(const Call& call) {
  if (call.node == nullptr) return fleet::not_in_a_fleet();
  const fleet::Node node = TRY(call.node->node_named(call.slots.at(0)));
  if (node.fence != call.node_role.lease) return fleet::redirect_to(node);
  const fleet::Drained drained = TRY(fleet::drain(*call.node));
  std::vector<std::string> warnings;
  if (const auto kept = std::ranges::count(TRY(call.volumes.list({})), node.traits.name,
                                           &catalog::VolumeRecord::node)) {
    warnings.push_back(fmt::format(
        "volumes stay on node {}, which has {}; their sandboxes can run only there, once it takes "
        "sandboxes again",
        node.traits.name, kept));
  }
  return json_response(with_warnings(
      {{"id", node.traits.name}, {"moved", drained.moved}, {"parked", drained.parked}}, warnings));
}

Result<Response> end_drain(const Call& call) {
  if (call.node == nullptr) return fleet::not_in_a_fleet();
  const fleet::Node node = TRY(call.node->node_named(call.slots.at(0)));
  if (node.fence != call.node_role.lease) return fleet::redirect_to(node);
  TRY(fleet::end_drain(*call.node));
  return Response();
}

}  // namespace

Routes kNodeRoutes = {
    {"GET", "/nodes", Rank::owner, list_nodes},
    {"POST", "/nodes/{name}/drain", Rank::owner, drain_node},
    {"DELETE", "/nodes/{name}/drain", Rank::owner, end_drain},
};

}  // namespace unclone::api::v1
