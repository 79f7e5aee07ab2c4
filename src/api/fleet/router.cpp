#include "api/fleet/router.h"

#include <array>

#include "api/e2b/envd/admission.h"
#include "api/fleet/referral.h"
#include "api/http/via.h"
#include "service/fleet/spill.h"
#include "service/ports.h"

namespace unclone::api::fleet {
namespace {

using catalog::SandboxRecord;
using service::Node;

/// The sandbox that a request is about.
struct Subject {
  SandboxId id;
  /// If it is for one.
  std::optional<std::uint16_t> port;
  /// What follows the ID in the path.
  std::string action;
};

class Forwarder {
 public:
  Forwarder(http::Application rest, service::Service& service, const proxy::Proxy& proxy,
            const Peers& peers)
      : rest_(std::move(rest)), service_(&service), proxy_(&proxy), peers_(&peers) {}

  http::Response handle(const http::Request& request) const {
    Result<http::Response> response = serve(request);
    return response ? *std::move(response) : rest_.refuse(request, response.error());
  }

 private:
  Result<http::Response> serve(const http::Request& request) const {
    if (request.from_node && request.hops == 0 && request.target == service::kSpillTarget)
      return service::take_spill(*service_, request.body).map([] { return http::Response(); });
    const std::optional<Subject> subject = subject_of(request);
    // Each round but the last has changed nothing, and has learnt something of the other nodes.
    for (unsigned round = 0;; ++round) {
      std::optional<Node> node = subject ? TRY(node_for(request, *subject)) : std::nullopt;
      if (!node) {
        http::Response response = rest_.handle(request);
        const bool lost_a_race = response.status == 429 && subject && TRY(holder_of(subject->id));
        if (lost_a_race && round < kMostHops) continue;
        const std::optional<std::int64_t> referral = referred_to(response);
        if (!referral) return response;
        node = TRY(node_with(*referral));
      }
      Result<http::Response> relayed = relay_to(*node, request);
      if (relayed) return relayed;
      if (subject && is_for_the_record(request, *subject)) return rest_.handle(request);
      if (round == kMostHops || request.query.contains("node") || !node->alive ||
          (subject && TRY(holder_of(subject->id)) == node->fence))
        return relayed;
    }
  }

  std::optional<Subject> subject_of(const http::Request& request) const {
    if (const auto to = proxy_->route(request))
      return *to ? std::optional(Subject{(*to)->sandbox, (*to)->port}) : std::nullopt;
    if (const auto address = envd::address_of(*proxy_, request)) {
      const Result<SandboxId> signer = envd::admit(*service_, request, *address);
      return signer ? std::optional(Subject{*signer, envd::kPort}) : std::nullopt;
    }
    std::span<const std::string> path = request.path;
    if (!path.empty() && (path[0] == "v1" || path[0] == "v2")) path = path.subspan(1);
    if (path.size() < 2 || path[0] != "sandboxes") return std::nullopt;
    const Result<SandboxId> id = parse_sandbox_id(path[1]);
    if (!id) return std::nullopt;
    return Subject{*id, std::nullopt, join(path.subspan(2), "/")};
  }

  /// The catalog alone can answer it.
  static bool is_for_the_record(const http::Request& request, const Subject& subject) {
    return request.method == "GET" && !subject.port && subject.action.empty();
  }

  static bool may_start(const SandboxRecord& record, const Subject& subject) {
    constexpr std::array<std::string_view, 3> kStarters = {"resume", "rollback", "connect"};
    if (subject.port) return service::rule_of(record, *subject.port).wakes;
    return std::ranges::count(kStarters, subject.action) > 0 || subject.action.ends_with("/tunnel");
  }

  /// Empty for this one.
  Result<std::optional<Node>> node_for(const http::Request& request, const Subject& subject) const {
    const bool chooses = !subject.port && request.query.contains("node");
    if (!chooses && service_->roster.find(subject.id)) return std::nullopt;
    std::optional<Node> node = chooses ? TRY(wanted_node(*service_, request)) : std::nullopt;
    const Result<SandboxRecord> record = catalog::get_sandbox(service_->database(), subject.id);
    if (!record && record.error().fault == Fault::not_found) return std::nullopt;
    if (const std::int64_t holder = TRY(Result<SandboxRecord>(record)).lease; holder != 0) {
      if (holder == service_->lease()) return std::nullopt;
      return TRY(node_with(holder));
    }
    if (!node && may_start(*record, subject) && may_place(*service_, request)) {
      const SnapshotId& from =
          record->parked_in.text.empty() ? record->snapshot : record->parked_in;
      node = service::place(
          *service_,
          service::need_of(TRY(catalog::get_snapshot(service_->database(), from)).manifest));
    }
    return node && node->fence != service_->lease() ? node : std::nullopt;
  }

  /// The lease of the other node that has the sandbox, if one has.
  Result<std::optional<std::int64_t>> holder_of(const SandboxId& id) const {
    const Result<SandboxRecord> record = catalog::get_sandbox(service_->database(), id);
    if (!record && record.error().fault != Fault::not_found) return Failure(record.error());
    if (!record || record->lease == 0 || record->lease == service_->lease()) return std::nullopt;
    return record->lease;
  }

  Result<Node> node_with(std::int64_t fence) const {
    const std::optional<Node> node = TRY(
        service_->host->fleet->lookout.find([&](const Node& one) { return one.fence == fence; }));
    if (node) return *node;
    return fail(Fault::busy, "the node for this request has just left the fleet; try again");
  }

  /// The cause is for the owner alone, as it gives the node's address.
  Result<http::Response> relay_to(const Node& node, const http::Request& request) const {
    if (request.hops >= kMostHops)
      return fail(Fault::busy, "the sandbox is moving between nodes; try again");
    Result<std::shared_ptr<http::Upstream>> server = peers_->connect(node);
    if (!server && !request.from_owner)
      return fail(Fault::unavailable, "the node for this request is out of reach");
    http::Relay relay{TRY(about("node " + node.traits.name, std::move(server)))};
    // The connection keeps the request for as long as the relay.
    relay.edit_request = [&request](http::HeaderList& headers) { http::add_via(request, headers); };
    relay.edit_response = [](http::HeaderList& /*headers*/) {};
    // The other node has the deadlines.
    relay.patience = 2h;
    return http::Response{.relay = std::move(relay)};
  }

  http::Application rest_;
  service::Service* service_;
  const proxy::Proxy* proxy_;
  const Peers* peers_;
};

}  // namespace

http::Application with_forwarding(http::Application rest, service::Service& service,
                                  const proxy::Proxy& proxy, const Peers& peers) {
  rest.handle = [forwarder = Forwarder(rest, service, proxy, peers)](const http::Request& request) {
    return forwarder.handle(request);
  };
  return rest;
}

}  // namespace unclone::api::fleet
