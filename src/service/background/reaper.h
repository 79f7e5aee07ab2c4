// Dealing with sandboxes whose time is up, whose guest has died, or that are among the leftovers.
#pragma once

#include "service/operations/park.h"
#include "service/operations/remove.h"

namespace unclone::service {

struct Reaper {
  /// Removes or parks the sandbox, if its time is still up once it is locked.
  Result<void> expire(const SandboxId& id) const;
  /// Marks the sandbox as lost and stores its disk, if its guest has died.
  Result<void> mark_lost_if_dead(const SandboxId& id) const;
  /// Adopts its VM, stores its disk, or removes its folder, as the sandbox's state requires.
  Result<void> settle_leftover(const SandboxId& id) const;

  catalog::Database& database;
  NamedLocks& locks;
  Leftovers& leftovers;
  const Recorder& recorder;
  const SandboxLocks& sandbox_locks;
  const Capturer& capturer;
  const Park& park;
  const Remove& remove;

 private:
  Result<bool> drop_if_stale(const SandboxId& id) const;
};

}  // namespace unclone::service
