// Ending a sandbox for good.
#pragma once

#include <atomic>

#include "service/steps/sandbox_locks.h"

namespace unclone::service {

struct Remove {
  /// Its checkpoints stay.
  Result<void> operator()(const SandboxId& id) const;
  /// `detail` is for its event.
  Result<void> with_lock(const LockedSandbox& locked, std::string detail) const;

  catalog::Database& database;
  Events& events;
  InstanceTable& instances;
  Leftovers& leftovers;
  std::atomic<bool>& sweep_due;
  const Recorder& recorder;
  const SandboxLocks& sandbox_locks;
};

}  // namespace unclone::service
