#include "api/node_choice.h"

#include "api/e2b/envd/admission.h"
#include "api/proxy/proxy.h"
#include "fleet/placement.h"
#include "fleet/redirect.h"

namespace unclone::api {
namespace {

std::optional<fleet::Subject> subject_of(service::Service& service, const proxy::Proxy& proxy,
                                         const http::Request& request) {
  if (const auto to = proxy.route(request))
    return *to ? std::optional(fleet::Subject{(*to)->sandbox, (*to)->port}) : std::nullopt;
  if (const auto address = envd::address_of(proxy, request)) {
    const Result<SandboxId> signer = envd::admit(service, request, *address);
    return signer ? std::optional(fleet::Subject{*signer, envd::kPort}) : std::nullopt;
  }
  std::span<const std::string> path = request.path;
  if (!path.empty() && (path[0] == "v1" || path[0] == "v2")) path = path.subspan(1);
  if (path.size() < 2 || path[0] != "sandboxes") return std::nullopt;
  const Result<SandboxId> id = parse_sandbox_id(path[1]);
  if (!id) return std::nullopt;
  return fleet::Subject{*id, std::nullopt, join(path.subspan(2), "/")};
}

}  // namespace

Result<std::optional<fleet::Node>> wanted_node(service::Service& service,
                                               const fleet::LocalNode* self,
                                               const http::Request& request) {
  const auto name = request.query.find("node");
  if (name == request.query.end()) return std::nullopt;
  if (TRY(identify(service, request)).rank != Rank::owner)
    return fail(Fault::denied, "only the host's owner may choose a node");
  if (self == nullptr) return fleet::not_in_a_fleet();
  return TRY(self->node_named(name->second));
}

Result<std::optional<http::Response>> redirect_create(const v1::Call& call,
                                                      const service::CreateRequest& request) {
  std::optional<fleet::Node> node = TRY(wanted_node(call.service, call.node, call.request));
  if (!node && call.node != nullptr && fleet::may_place(*call.node, call.request))
    node = fleet::choose_other_node(*call.node, TRY(fleet::need_of(*call.node, request)));
  if (!node || node->fence == call.node->fence()) return std::nullopt;
  return fleet::redirect_to(*node);
}

fleet::RequestReader request_reader(const fleet::LocalNode& self, const proxy::Proxy& proxy) {
  return {std::bind_front(subject_of, std::ref(self.service), std::cref(proxy)),
          std::bind_front(wanted_node, std::ref(self.service), &self)};
}

}  // namespace unclone::api
