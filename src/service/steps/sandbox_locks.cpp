#include "service/steps/sandbox_locks.h"

#include <algorithm>

namespace unclone::service {

/// A parked or lost sandbox is no node's, so in a fleet its lock must be taken in the catalog too.
Result<void> SandboxLocks::take_from_fleet(LockedSandbox& locked) const {
  const auto is_free = [&](const SandboxRecord& record) -> Result<void> {
    if (record.lease == 0 || record.lease == node_role.lease) return {};
    return fail(Fault::busy, "another node has sandbox {} now; try again", record.id);
  };
  const SandboxId id = locked.record.id;
  TRY(is_free(locked.record));
  if (locked.record.lease == 0) {
    locked.record = TRY(catalog::amend_sandbox(database, id, [&](SandboxRecord& record) {
      return is_free(record).map([&] { record.lease = node_role.lease; });
    }));
  }
  const auto here = std::make_shared<NamedLocks::Guard>(std::move(locked.guard));
  locked.guard = NamedLocks::Guard(&locks, [this, id, here](NamedLocks* /*locks*/) {
    if (!instances.find(id)) {
      best_effort(catalog::retry_until_available(
          [&] { return catalog::let_go_of_sandboxes(database, node_role.lease, id); }));
    }
    (*here).reset();
  });
  return {};
}

Result<LockedSandbox> SandboxLocks::lock(const SandboxId& id, std::initializer_list<State> states,
                                         Deadline deadline) const {
  LockedSandbox locked = TRY(lock_record(id, states, deadline));
  if (locked.record.state != State::running || locked.instance) return locked;
  TRY(adoption.adopt(locked.record));
  locked.record = TRY(catalog::get_sandbox(database, id));
  locked.instance = instances.find(id);
  if (std::ranges::count(states, locked.record.state) == 0) return wrong_state(locked.record);
  return locked;
}

Result<LockedSandbox> SandboxLocks::lock_record(const SandboxId& id,
                                                std::initializer_list<State> states,
                                                Deadline deadline) const {
  LockedSandbox locked{TRY(locks.take(id.text, deadline))};
  TRY(pending_writes.settle(id));
  locked.record = TRY(catalog::get_sandbox(database, id));
  locked.instance = instances.find(id);
  const auto is_wanted = [&] { return std::ranges::count(states, locked.record.state) > 0; };
  if (node_role.in_fleet() && is_wanted()) TRY(take_from_fleet(locked));
  if (!is_wanted()) return wrong_state(locked.record);
  return locked;
}

Result<LockedSandbox> SandboxLocks::lock_in_any_state(const SandboxId& id) const {
  return lock_record(id, {State::running, State::parked, State::lost});
}

}  // namespace unclone::service
