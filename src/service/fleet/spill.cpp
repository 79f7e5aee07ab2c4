#include "service/fleet/spill.h"

#include "base/parallel.h"
#include "service/ending.h"
#include "wire/codec.h"

namespace unclone::service {
namespace {

/// Sent between nodes: fields may only be appended.
struct SpillOrder {
  /// That of the node which has reserved them.
  std::int64_t lease = 0;
  std::vector<SandboxId> children;
  std::vector<std::string> environment;
};

Result<void> send_share(Service& service, const Node& node, std::span<const SandboxRecord> children,
                        const Wishes& wishes) {
  SpillOrder order{service.lease(), {}, wishes.environment};
  for (const SandboxRecord& child : children) order.children.push_back(child.id);
  return about("node " + node.traits.name,
               service.node->peers->ask(node, "POST", kSpillTarget, wire::encode(order)));
}

/// One that is starting fails without its record. One that runs on a node out of reach expires.
Result<void> take_back(Service& service, const SandboxId& id, std::span<const Share> shares) {
  catalog::Database& database = service.database();
  SandboxRecord record;
  TRY(catalog::insist([&] {
    return database.transact([&]() -> Result<void> {
      record = TRY(catalog::get_sandbox(database, id));
      if (record.state == State::starting) return catalog::remove_sandbox(database, id);
      TRY(catalog::amend_sandbox(database, id, [](SandboxRecord& child) {
        std::tie(child.expires, child.details.on_expiry) = std::pair(0, catalog::OnExpiry::remove);
        return Result<void>();
      }));
      return {};
    });
  }));
  if (record.state == State::starting) return {};
  if (record.lease == service.lease()) return remove(service, id);
  for (const Share& share : shares) {
    if (share.node.fence == record.lease)
      TRY(service.node->peers->ask(share.node, "DELETE", "/v1/sandboxes/" + id.text, {}));
  }
  return {};
}

}  // namespace

Result<std::vector<SandboxRecord>> spill(
    Service& service, std::span<const SandboxRecord> planned, std::span<const Share> shares,
    const Wishes& wishes, const std::function<Result<Clone>(const SandboxRecord&)>& start_here) {
  std::span<const SandboxRecord> here = planned;
  std::vector<std::span<const SandboxRecord>> there;
  for (const Share& share : shares) {
    there.push_back(here.last(share.count));
    here = here.first(here.size() - share.count);
  }
  std::vector<SandboxRecord> born;
  const auto steps = [&]() -> Result<void> {
    TRY(in_parallel(shares.size() + 1, shares.size() + 1, [&](std::size_t at) -> Result<void> {
      if (at < shares.size()) return send_share(service, shares[at].node, there[at], wishes);
      if (!here.empty()) TRY(bring_to_life(service, here, start_here));
      return {};
    }));
    for (const SandboxRecord& child : planned)
      born.push_back(TRY(catalog::get_sandbox(service.database(), child.id)));
    return {};
  };
  const Result<void> outcome = steps();
  if (outcome) return born;
  for (const SandboxRecord& child : planned) best_effort(take_back(service, child.id, shares));
  return Failure(outcome.error());
}

Result<void> take_spill(Service& service, std::string_view request) {
  catalog::Database& database = service.database();
  const SpillOrder order = TRY(wire::decode<SpillOrder>(request));
  if (order.children.empty()) return {};
  const SandboxRecord first = TRY(catalog::get_sandbox(database, order.children.front()));
  const sandbox::Snapshot snapshot =
      TRY(service.host->shelf.load(TRY(catalog::get_snapshot(database, first.snapshot))));
  std::vector<SandboxRecord> planned;
  TRY(database.transact([&]() -> Result<void> {
    planned.clear();
    for (const SandboxId& id : order.children) {
      planned.push_back(
          TRY(catalog::amend_sandbox(database, id, [&](SandboxRecord& record) -> Result<void> {
            if (record.lease != order.lease || record.state != State::starting)
              return wrong_state(record);
            make_own(service, record);
            return {};
          })));
    }
    return {};
  }));
  const Wishes wishes{.identity = first.details.identity, .environment = order.environment};
  TRY(bring_to_life(service, planned, [&](const SandboxRecord& child) {
    return start_newborn(service, child, snapshot, wishes, "fork");
  }));
  return {};
}

}  // namespace unclone::service
