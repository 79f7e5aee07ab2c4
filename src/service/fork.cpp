#include "service/fork.h"

#include "catalog/places.h"
#include "sandbox/network.h"
#include "sandbox/sweep.h"
#include "service/capturing.h"
#include "service/fleet/spill.h"
#include "service/upkeep.h"
#include "vmm/compatibility.h"

namespace unclone::service {
namespace {

/// What can be refused without disturbing the parent.
Result<void> check_may_fork(Service& service, const SandboxRecord& parent, std::size_t count,
                            std::size_t here) {
  const std::uint64_t memory = parent.details.size.memory;
  const Result<void> allowed = catalog::check_copyable(service.database(), parent.id).and_then([&] {
    return check_quota(service, parent.tenant, static_cast<std::int64_t>(count), count * memory,
                       count * parent.details.disk_used);
  });
  if (!allowed) return tell_policy(service, parent, parent.snapshot, allowed);
  if (here == 0) return {};
  // The least that they need: the last child at its nominal size, and the others idle.
  return make_room(service, parent, memory + ((here - 1) * service.config.growth_margin));
}

/// Each child gets its own copy of the patch. Past some size, one more image is the smaller cost.
Result<void> share_large_patch(Service& service, sandbox::Snapshot& snapshot, std::size_t count) {
  if (snapshot.patch.bytes().size() * (count - 1) <= snapshot.memory->image.resident()) return {};
  TRY(sandbox::flatten(snapshot));
  service.host->shelf.share(snapshot.memory);
  return {};
}

std::vector<Share> shares_of_others(Service& service, const Held& parent, std::size_t count) {
  if (!service.node) return {};
  const sandbox::Guest& guest = parent.resident->guest();
  const catalog::NodeTraits& own = service.node->traits;
  const Need need{
      guest.blueprint.size.memory,
      vmm::after_running_on(guest.blueprint.compatibility, own.compatibility + own.particulars),
      {guest.memory->id}};
  // A child begins with a copy of its parent's own pages, as the capture does.
  const std::uint64_t each = service.admission.with_margin(parent.resident->measure());
  std::vector<Node> nodes = survey_nodes(service);
  for (Node& node : nodes) {
    if (node.fence == service.lease())
      node.load.free_memory -= std::min(node.load.free_memory, each);
  }
  return divide_fork(nodes, need, service.lease(), each, count);
}

/// It is removed as soon as the children run. Its expiry is for a node that dies before that.
Result<void> store_for_others(Service& service, Captured& captured) {
  captured.record.stored = true;
  captured.record.expires = captured.record.created + Milliseconds(1h).count();
  TRY(service.host->shelf.save(captured.snapshot, captured.record));
  return {};
}

}  // namespace

Result<std::vector<SandboxRecord>> fork(Service& service, const SandboxId& parent,
                                        std::size_t count, const Wishes& wishes,
                                        std::span<const std::vector<SecretWish>> own_secrets) {
  catalog::Database& database = service.database();
  Held held = TRY(hold(service, parent, {State::running}));
  if (wishes.egress) TRY(about("network", sandbox::check_egress(*service.host, *wishes.egress)));
  const std::vector<Share> shares = shares_of_others(service, held, count);
  std::size_t here = count;
  for (const Share& share : shares) here -= share.count;
  TRY(check_may_fork(service, held.record, count, here));
  sandbox::Lock no_sweeps = shares.empty() ? nullptr : TRY(sandbox::hold_off_sweeps(*service.host));
  Captured captured = TRY(capture_and_carry_on(service, held, catalog::Occasion::fork));
  const Vault vault = TRY(Vault::open(service, held.record));
  const Result<void> allowed = check_secrets(captured.snapshot, wishes, &vault, own_secrets);
  if (!allowed) TRY(tell_policy(service, held.record, held.record.snapshot, allowed));
  TRY(share_large_patch(service, captured.snapshot, count));

  // The snapshot lives in memory until the children run. Only its record stays, as their ancestor.
  captured.record.stored = false;
  captured.record.policy.max_restores = count;
  captured.record.manifest = captured.snapshot.manifest;
  if (!shares.empty()) TRY(store_for_others(service, captured));
  std::vector<SandboxRecord> planned;
  for (std::size_t child = 0; child < count; ++child) {
    planned.push_back(plan_sandbox(held.record, captured.record, wishes));
    make_own(service, planned.back());
    TRY(plan_secrets(service, planned.back(), wishes, &vault,
                     own_secrets.empty() ? std::vector<SecretWish>() : own_secrets[child]));
    TRY(inherit_secrets(service, planned.back(), captured.snapshot));
  }
  TRY(tell_policy(service, held.record, captured.record.id(),
                  database.transact([&]() -> Result<void> {
                    TRY(catalog::add_snapshot(database, captured.record));
                    return reserve(service, planned);
                  })));
  held.turn.reset();

  no_sweeps.reset();
  const auto start = [&](const SandboxRecord& child) {
    return start_newborn(service, child, captured.snapshot, wishes, "fork");
  };
  if (shares.empty()) return bring_to_life(service, planned, start);
  Result<std::vector<SandboxRecord>> children = spill(service, planned, shares, wishes, start);
  best_effort(destroy_snapshot(service, captured.record.id()));
  return children;
}

}  // namespace unclone::service
