#include "fleet/membership.h"

#include "base/io/wait.h"
#include "catalog/facts.h"
#include "catalog/locks.h"

namespace unclone::fleet {

Result<std::unique_ptr<Membership>> Membership::join(const config::FleetSettings& settings) {
  auto database = std::make_shared<catalog::Postgres>(settings.database);
  TRY(database->prepare());
  std::unique_ptr<Lease> lease = TRY(Lease::take(settings.database, settings.lease_time));
  database->act_under(lease->fence());
  auto joined = std::make_unique<Membership>(std::move(database), std::move(lease));
  TRY(joined->monitor.look());
  joined->monitor.start(joined->lease->period());
  return joined;
}

Result<store::Store> Membership::open_store(store::Settings settings) {
  // Its locks are another's once the lease has run out, so what it writes or removes must wait.
  settings.s3->may_change = [own = lease.get()] { return own->check(); };
  constexpr const char* kHasStore = "has a store";
  const auto is_new = [&]() -> Result<bool> {
    return TRY(catalog::get_fact(*database, kHasStore)).empty();
  };
  const snapshots::Lock first =
      TRY(is_new()) ? TRY(lock("the first start", 5min, Sharing::exclusive)) : nullptr;
  store::Store store = TRY(store::Store::open(settings));
  id = TRY(catalog::get_fact(*database, snapshots::kFleetMark));
  if (id.empty()) {
    id = to_hex(random_bytes(16));
    TRY(catalog::set_fact(*database, snapshots::kFleetMark, id));
  }
  const bool lacks_store = TRY(is_new());
  if (lacks_store && TRY(store.names()).empty())
    TRY(store.put(snapshots::kFleetMark, snapshots::kFleetMark, id,
                  [](store::ObjectWriter&) { return Result<void>(); }));
  const auto mark = TRY(if_found(store.get(snapshots::kFleetMark)));
  if (!mark || mark->description() != id) {
    return fail(Fault::conflict, "the store at s3_url is not that of the fleet at database_url{}",
                lacks_store ? "; give a new fleet an empty bucket or prefix" : "");
  }
  if (lacks_store) TRY(catalog::set_fact(*database, kHasStore, "yes"));
  return store;
}

Result<snapshots::Lock> Membership::lock(const std::string& name, Deadline deadline,
                                         Sharing sharing) const {
  const catalog::LockRecord claim{name, to_hex(random_bytes(8)), lease->fence(), sharing};
  // A failure leaves nothing in the catalog, so there is nothing to give back before a first
  // answer.
  bool held = TRY(catalog::try_lock(*database, claim));
  snapshots::Lock taken(database.get(), [catalog = database, claim](void* /*database*/) {
    best_effort(catalog::retry_until_available([&] { return catalog::unlock(*catalog, claim); }));
  });
  for (Milliseconds pause = 20ms; !held; pause = std::min(2 * pause, 500ms)) {
    if (deadline.passed()) return fail(Fault::timeout, "another node has the lock '{}'", name);
    TRY(back_off(pause));
    held = TRY(catalog::try_lock(*database, claim));
  }
  return taken;
}

bool Membership::has_edition(const std::string& edition) {
  const Result<std::optional<Node>> user = monitor.find(
      [&](const Node& node) { return std::ranges::count(node.traits.editions, edition) > 0; });
  return !user || user->has_value();
}

}  // namespace unclone::fleet
