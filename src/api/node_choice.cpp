#include "api/node_choice.h"

#include "api/e2b/envd/admission.h"
#include "fleet/placement.h"
#include "fleet/redirect.h"
#include "fleet/volume_placement.h"

namespace unclone::api {
namespace {

std::optional<fleet::Subject> subject_of(const Context& context, const http::Request& request) {
  if (const auto to = context.proxy.route(request))
    return *to ? std::optional(fleet::Subject{(*to)->sandbox, (*to)->port}) : std::nullopt;
  if (const auto address = envd::address_of(context.proxy, request)) {
    const Result<SandboxId> signer = envd::admit(context, request, *address);
    return signer ? std::optional(fleet::Subject{*signer, envd::kPort}) : std::nullopt;
  }
  std::span<const std::string> path = request.path;
  if (!path.empty() && (path[0] == "v1" || path[0] == "v2")) path = path.subspan(1);
  if (path.size() < 2 || path[0] != "sandboxes") return std::nullopt;
  Result<SandboxId> id = parse_sandbox_id(path[1]);
  if (!id) {
    id = identify(context.access, request).and_then([&](const Caller& caller) {
      return find_sandbox(context.queries, caller, path[1]).map([](const auto& found) {
        return found.id;
      });
    });
  }
  if (!id) return std::nullopt;
  return fleet::Subject{*id, std::nullopt, join(path.subspan(2), "/")};
}

}  // namespace

Result<std::optional<fleet::Node>> wanted_node(const Context& context,
                                               const http::Request& request) {
  const auto name = request.query.find("node");
  if (name == request.query.end()) return std::nullopt;
  if (TRY(identify(context.access, request)).rank != Rank::owner)
    return fail(Fault::denied, "only the host's owner may choose a node");
  if (context.node == nullptr) return fleet::not_in_a_fleet();
  return TRY(context.node->node_named(name->second));
}

Result<std::optional<http::Response>> redirect_create(const v1::Call& call,
                                                      const service::CreateRequest& request) {
  std::optional<fleet::Node> node = TRY(wanted_node(call, call.request));
  if (call.node != nullptr && !request.mounts.empty()) {
    const service::Whereabouts place =
        TRY(call.volumes.whereabouts(TRY(call.create.plan_mounts(request))));
    if (node) TRY(place.check_choice(node->traits.name));
    node = TRY(fleet::node_of(*call.node, place));
  }
  if (!node && call.node != nullptr && fleet::may_place(*call.node, call.request))
    node = fleet::choose_other_node(*call.node, TRY(fleet::need_of(*call.node, request)));
  if (!node || node->fence == call.node->fence()) return std::nullopt;
  return fleet::redirect_to(*node);
}

Result<std::optional<http::Response>> redirect_to_volume(const Context& context,
                                                         const catalog::VolumeRecord& volume) {
  if (context.node == nullptr || volume.node == context.node_role.name) return std::nullopt;
  return fleet::redirect_to(TRY(fleet::node_of(*context.node, service::whereabouts_of(volume))));
}

fleet::RequestReader request_reader(const Context& context) {
  return {std::bind_front(subject_of, std::cref(context)),
          std::bind_front(wanted_node, std::cref(context))};
}

}  // namespace unclone::api
