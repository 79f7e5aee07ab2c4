#include "api/fleet/referral.h"

namespace unclone::api::fleet {
namespace {

constexpr unsigned kMisdirected = 421;

}  // namespace

http::Response refer_to(const service::Node& node) {
  return {kMisdirected, {}, std::to_string(node.fence)};
}

std::optional<std::int64_t> referred_to(const http::Response& response) {
  if (response.status != kMisdirected) return std::nullopt;
  return parse_number<std::int64_t>(response.body);
}

bool may_place(const service::Service& service, const http::Request& request) {
  if (!service.node) return false;
  // The node that sent it has chosen, but may not have known of a drain.
  return !request.from_node || (service.node->draining && request.hops < kMostHops);
}

Result<std::optional<service::Node>> wanted_node(service::Service& service,
                                                 const http::Request& request) {
  const auto name = request.query.find("node");
  if (name == request.query.end()) return std::nullopt;
  if (TRY(identify(service, request)).rank != Rank::owner)
    return fail(Fault::denied, "only the host's owner may choose a node");
  return TRY(node_named(service, name->second));
}

Result<service::Node> node_named(service::Service& service, const std::string& name) {
  if (!service.node) return service::not_in_a_fleet();
  const std::optional<service::Node> node = TRY(service.host->fleet->lookout.find(
      [&](const service::Node& one) { return one.traits.name == name; }));
  if (node) return *node;
  return fail(Fault::not_found, "there is no node '{}'; 'unclone node ls' shows those there are",
              printable(name.substr(0, 80)));
}

Result<std::optional<http::Response>> refer_create(const v1::Call& call,
                                                   const service::CreateRequest& request) {
  std::optional<service::Node> node = TRY(wanted_node(call.service, call.request));
  if (!node && may_place(call.service, call.request))
    node = service::place(call.service, TRY(service::need_of(call.service, request)));
  if (!node || node->fence == call.service.lease()) return std::nullopt;
  return refer_to(*node);
}

}  // namespace unclone::api::fleet
