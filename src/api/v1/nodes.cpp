// The routes of a fleet's nodes.
#include <array>

#include "api/fleet/referral.h"
#include "service/fleet/drain.h"

namespace unclone::api::v1 {
namespace {

std::string_view state_of(const service::Node& node) {
  if (!node.alive) return "silent";
  return node.load.draining ? "draining" : "ready";
}

Result<Response> list_nodes(const Call& call) {
  if (!call.service.node) return service::not_in_a_fleet();
  TRY(call.service.host->fleet->lookout.look());
  Json items = Json::array();
  for (const service::Node& node : service::survey_nodes(call.service)) {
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
  const service::Node node = TRY(fleet::node_named(call.service, call.slots.at(0)));
  if (node.fence != call.service.lease()) return fleet::refer_to(node);
  const service::Drained drained = TRY(service::drain(call.service));
  return json_response(
      {{"id", node.traits.name}, {"moved", drained.moved}, {"parked", drained.parked}});
}

Result<Response> end_drain(const Call& call) {
  const service::Node node = TRY(fleet::node_named(call.service, call.slots.at(0)));
  if (node.fence != call.service.lease()) return fleet::refer_to(node);
  TRY(service::end_drain(call.service));
  return Response();
}

constexpr std::array kNodeRoutes = {
    Route{"GET", "/nodes", Rank::owner, list_nodes},
    Route{"POST", "/nodes/{name}/drain", Rank::owner, drain_node},
    Route{"DELETE", "/nodes/{name}/drain", Rank::owner, end_drain},
};

}  // namespace

std::span<const Route> node_routes() {
  return kNodeRoutes;
}

}  // namespace unclone::api::v1
