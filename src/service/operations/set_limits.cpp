#include "service/operations/set_limits.h"

#include "catalog/descendant_slots.h"

namespace unclone::service {
namespace {

/// "max_live from 1 to 4, by the host's owner"
std::string describe_limits(const SnapshotRecord& before, const SnapshotRecord& after,
                            const LimitsRequest& request) {
  std::string text;
  const auto add = [&](std::string_view name, std::optional<std::int64_t> from,
                       std::optional<std::int64_t> to, const auto& show) {
    text += fmt::format("{} from {} to {}, ", name, from ? show(*from) : "none",
                        to ? show(*to) : "none");
  };
  const auto number = [](std::int64_t value) { return std::to_string(value); };
  if (request.max_live) add("max_live", before.policy.max_live, after.policy.max_live, number);
  if (request.max_restores)
    add("max_restores", before.policy.max_restores, after.policy.max_restores, number);
  if (request.ttl) add("expiry", before.expires, after.expires, format_time);
  return text + "by " + request.asked_by;
}

}  // namespace

Result<SnapshotRecord> SetLimits::find_checkpoint(const SnapshotId& id) const {
  SnapshotRecord snapshot = TRY(catalog::get_snapshot(database, id));
  if (snapshot.occasion != catalog::Occasion::checkpoint) {
    return fail(Fault::conflict, "snapshot {} is a {}'s; only a checkpoint's limits can be changed",
                id, name_of(snapshot.occasion));
  }
  // One that has expired may be being destroyed.
  if (!snapshot.stored || snapshot.expires.value_or(INT64_MAX) <= wall_clock_ms())
    return fail(Fault::conflict, "snapshot {} has been removed, or has expired", id);
  return snapshot;
}

Result<void> SetLimits::check_allowed(const SnapshotRecord& before,
                                      const catalog::Policy& wanted) const {
  if (wanted.max_live != before.policy.max_live) TRY(catalog::check_branchable(database, before));
  TRY(catalog::check_fits(database, before, wanted));
  if (!node_role.in_fleet() || before.policy.max_live || !wanted.max_live) return {};
  // A node that is cut off lets such a sandbox run on while its slot is given to another, and only
  // that node could change its mind.
  for (const std::string& holder : TRY(catalog::descendant_slot_holders(database, before.id()))) {
    if (TRY(catalog::get_sandbox(database, {holder})).state == State::parked) continue;
    return fail(Fault::conflict,
                "in a fleet, snapshot {} cannot get a max_live while it has none and {} runs on "
                "from it; park that sandbox first",
                before.id(), holder);
  }
  return {};
}

/// The catalog may allow less than the seal, and never more. So limits fall there first, and rise
/// there last.
Result<void> SetLimits::change(const SnapshotRecord& before, const SnapshotRecord& after) const {
  SnapshotRecord meanwhile = before;
  meanwhile.policy = before.policy.within(after.policy);
  TRY(database.transact([&]() -> Result<void> {
    TRY(check_allowed(TRY(find_checkpoint(before.id())), after.policy));
    return catalog::set_limits(database, meanwhile);
  }));
  TRY(storage.reseal(after));
  return database.transact([&]() -> Result<void> {
    TRY(find_checkpoint(before.id()));
    return catalog::set_limits(database, after);
  });
}

Result<SnapshotRecord> SetLimits::operator()(const SnapshotId& id,
                                             const LimitsRequest& request) const {
  const std::string name = fmt::format("the limits of {}", id);
  const NamedLocks::Guard here = TRY(locks.take(name));
  const snapshots::Lock elsewhere = TRY(coordinator.lock(name, 2min, Sharing::exclusive));
  const snapshots::Lock no_sweeps = TRY(sweep_lock.hold_off());
  const SnapshotRecord before = TRY(find_checkpoint(id));
  SnapshotRecord after = before;
  after.policy.max_live = request.max_live.value_or(before.policy.max_live);
  after.policy.max_restores = request.max_restores.value_or(before.policy.max_restores);
  if (request.ttl) after.expires.reset();
  if (request.ttl && *request.ttl) after.expires = wall_clock_ms() + (*request.ttl)->count();
  // What stays must be authentic, as it is sealed too. What is replaced need not be, so a change
  // mends a record whose limit is wrong.
  SnapshotRecord staying = before;
  if (request.max_live) staying.policy.max_live = 0;
  if (request.max_restores) staying.policy.max_restores = 0;
  const Result<void> changed =
      storage.check_record(staying).and_then([&] { return change(before, after); });
  events.publish(
      Event{"policy", before.tenant, {}, id, true, describe_limits(before, after, request)}.of(
          changed));
  TRY(changed);
  return catalog::get_snapshot(database, id);
}

}  // namespace unclone::service
