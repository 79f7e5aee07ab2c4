// Storing a running sandbox, and ending its VM.
#pragma once

#include "service/steps/capturer.h"

namespace unclone::service {

struct Park {
  /// Once this returns, the sandbox is on disk and holds no process or memory. If it fails, the
  /// sandbox runs on. `reason` is empty when its owner asked. With `cold` its memory is not kept.
  Result<SandboxRecord> operator()(const SandboxId& id, const std::string& reason = {},
                                   bool cold = false) const;
  Result<SandboxRecord> with_lock(LockedSandbox& locked, const std::string& reason,
                                  bool cold = false) const;
  /// Its owner wants a sandbox parked that the daemon has parked already. From then on it is as if
  /// the owner had been first.
  Result<void> adopt(const SandboxId& id) const;

  catalog::Database& database;
  const snapshots::SweepLock& sweep_lock;
  const NodeRole& node_role;
  Events& events;
  InstanceTable& instances;
  DiskSpace& disk_space;
  const SandboxLocks& sandbox_locks;
  const Capturer& capturer;
};

}  // namespace unclone::service
