// New sandboxes from one instant of a running one.
#pragma once

#include <span>

#include "service/steps/capturer.h"
#include "service/steps/new_sandboxes.h"
#include "service/steps/snapshot_upkeep.h"

namespace unclone::service {

inline constexpr std::size_t kLargestFork = 256;

struct Fork {
  /// Makes all `count` children or none. The parent runs on either way. `own` is empty, or has an
  /// entry for each child.
  Result<std::vector<SandboxRecord>> operator()(const SandboxId& parent, std::size_t count,
                                                const SandboxOptions& options,
                                                std::span<const ChildOptions> own = {}) const;

  const config::Config& config;
  catalog::Database& database;
  const store::Store& store;
  snapshots::SnapshotStorage& storage;
  const snapshots::SweepLock& sweep_lock;
  vm::Network& network;
  const NodeRole& node_role;
  Events& events;
  const Quotas& quotas;
  const Admission& admission;
  const SandboxLocks& sandbox_locks;
  const SnapshotUpkeep& upkeep;
  const Capturer& capturer;
  const NewSandboxes& new_sandboxes;
  const Grants& grants;

 private:
  Result<void> check_may_fork(const SandboxRecord& parent, std::size_t count,
                              std::size_t here) const;
  Result<void> store_for_others(Captured& captured) const;
};

}  // namespace unclone::service
