// Gives the host the blocks that running guests have freed. sandbox/freed_blocks.h says how.
#pragma once

#include "service/capacity/disk_space.h"
#include "service/steps/sandbox_locks.h"

namespace unclone::service {

struct DiskTrim {
  /// It waits neither for the guest nor for the catalog.
  static bool is_due(Instance& instance);
  Result<void> run(const SandboxId& id) const;

  const config::Settings& settings;
  DiskSpace& disk_space;
  const SandboxLocks& sandbox_locks;

 private:
  /// It lets go of the lock while it copies.
  Result<void> rewrite_one(LockedSandbox locked) const;
};

}  // namespace unclone::service
