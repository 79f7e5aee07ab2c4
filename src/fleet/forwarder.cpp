#include "fleet/forwarder.h"

#include <array>

#include "fleet/placement.h"
#include "fleet/redirect.h"
#include "fleet/remote_fork.h"
#include "fleet/volume_placement.h"
#include "http/via.h"

namespace unclone::fleet {
namespace {

using catalog::SandboxRecord;

class Forwarder {
 public:
  Forwarder(http::Application rest, const LocalNode& self, RequestReader reader)
      : rest_(std::move(rest)), self_(&self), reader_(std::move(reader)) {}

  http::Response handle(const http::Request& request) const {
    Result<http::Response> response = serve(request);
    return response ? *std::move(response) : rest_.refuse(request, response.error());
  }

 private:
  Result<http::Response> serve(const http::Request& request) const {
    if (request.from_node && request.hops == 0 && request.target == kRemoteForkTarget)
      return start_remote_children(*self_, request.body).map([] { return http::Response(); });
    const std::optional<Subject> subject = reader_.subject_of(request);
    // Each round but the last has changed nothing, and has learnt something of the other nodes.
    for (unsigned round = 0;; ++round) {
      std::optional<Node> node = subject ? TRY(node_for(request, *subject)) : std::nullopt;
      if (!node) {
        http::Response response = rest_.handle(request);
        const bool lost_a_race = response.status == 429 && subject && TRY(holder_of(subject->id));
        if (lost_a_race && round < kMostHops) continue;
        const std::optional<std::int64_t> redirect = redirect_target(response);
        if (!redirect) return response;
        node = TRY(node_with(*redirect));
      }
      Result<http::Response> relayed = relay_to(*node, request);
      if (relayed) return relayed;
      if (subject && is_for_the_record(request, *subject)) return rest_.handle(request);
      if (round == kMostHops || request.query.contains("node") || !node->alive ||
          (subject && TRY(holder_of(subject->id)) == node->fence))
        return relayed;
    }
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
    if (!chooses && self_->instances.find(subject.id)) return std::nullopt;
    std::optional<Node> node = chooses ? TRY(reader_.wanted_node(request)) : std::nullopt;
    const auto record = TRY(if_found(catalog::get_sandbox(self_->database, subject.id)));
    if (!record || record->lease == self_->fence()) return std::nullopt;
    if (record->lease != 0) return TRY(node_with(record->lease));
    const bool is_placed = !node && may_start(*record, subject) && may_place(*self_, request);
    if (!record->details.mounts.empty() && (node || is_placed)) {
      // The route tells of any failure of these, once it knows that the caller may hear it.
      const auto place = service::whereabouts_of(self_->database, *record);
      if (place && node) TRY(place->check_choice(node->traits.name));
      if (const auto keeper = place.and_then(std::bind_front(node_of, std::cref(*self_))))
        node = *keeper;
    } else if (is_placed) {
      const SnapshotId& from =
          record->parked_in.text.empty() ? record->snapshot : record->parked_in;
      node = choose_other_node(*self_,
                               need_of(TRY(catalog::get_snapshot(self_->database, from)).manifest));
    }
    return node && node->fence != self_->fence() ? node : std::nullopt;
  }

  /// The lease of the other node that has the sandbox, if one has.
  Result<std::optional<std::int64_t>> holder_of(const SandboxId& id) const {
    const auto record = TRY(if_found(catalog::get_sandbox(self_->database, id)));
    if (!record || record->lease == 0 || record->lease == self_->fence()) return std::nullopt;
    return record->lease;
  }

  Result<Node> node_with(std::int64_t fence) const {
    const std::optional<Node> node =
        TRY(self_->membership.monitor.find([&](const Node& one) { return one.fence == fence; }));
    if (node) return *node;
    return fail(Fault::busy, "the node for this request has just left the fleet; try again");
  }

  /// The cause is for the owner alone, as it gives the node's address.
  Result<http::Response> relay_to(const Node& node, const http::Request& request) const {
    if (request.hops >= kMostHops)
      return fail(Fault::busy, "the sandbox is moving between nodes; try again");
    Result<std::shared_ptr<http::Upstream>> server = self_->peers->connect(node);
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
  const LocalNode* self_;
  RequestReader reader_;
};

}  // namespace

http::Application with_forwarding(http::Application rest, const LocalNode& self,
                                  RequestReader reader) {
  rest.handle = [forwarder = Forwarder(rest, self, std::move(reader))](
                    const http::Request& request) { return forwarder.handle(request); };
  return rest;
}

}  // namespace unclone::fleet
