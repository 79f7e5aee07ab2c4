// The first step of most operations: a sandbox changes its state only while it is locked.
#pragma once

#include "service/state/named_locks.h"
#include "service/state/node_role.h"
#include "service/steps/adoption.h"

namespace unclone::service {

/// A sandbox whose lock is held, so that its state cannot change under the holder.
struct LockedSandbox {
  NamedLocks::Guard guard;
  SandboxRecord record;
  /// Null unless it runs.
  std::shared_ptr<Instance> instance;
};

struct SandboxLocks {
  /// Refuses a sandbox that is in none of `states`. It adopts a VM that is still an orphan.
  Result<LockedSandbox> lock(const SandboxId& id, std::initializer_list<State> states,
                             Deadline deadline = 2min) const;
  /// The same without adopting, so a sandbox that runs may have no instance.
  Result<LockedSandbox> lock_record(const SandboxId& id, std::initializer_list<State> states,
                                    Deadline deadline = 2min) const;
  Result<LockedSandbox> lock_in_any_state(const SandboxId& id) const;

  catalog::Database& database;
  const NodeRole& node_role;
  NamedLocks& locks;
  InstanceTable& instances;
  PendingWrites& pending_writes;
  const Adoption& adoption;

 private:
  Result<void> take_from_fleet(LockedSandbox& locked) const;
};

}  // namespace unclone::service
