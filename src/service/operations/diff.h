// Which of a sandbox's files differ from those of a snapshot.
#pragma once

#include <semaphore>
#include <thread>

#include "diff/confined.h"
#include "service/steps/capturer.h"
#include "service/steps/snapshot_upkeep.h"

namespace unclone::service {

struct Difference {
  diff::Changes changes;
  /// What it was compared with. Empty if that was its template's layers alone.
  SnapshotId snapshot;
  /// Why the list may not be exact.
  std::vector<std::string> warnings;
};

struct Diff {
  /// Without `since`, it is compared with the bake that it descends from. The sandbox may be
  /// running, parked or lost, and its lock is not held during the comparison.
  Result<Difference> operator()(const SandboxId& id, const std::optional<SnapshotRecord>& since,
                                diff::Scope scope) const;

  const config::Config& config;
  catalog::Database& database;
  snapshots::SnapshotStorage& storage;
  snapshots::LayerStore& layers;
  const Admission& admission;
  const SandboxLocks& sandbox_locks;
  const SnapshotUpkeep& upkeep;
  const Capturer& capturer;
  /// Each comparison keeps a core busy.
  mutable std::counting_semaphore<> comparisons{std::max(2U, std::thread::hardware_concurrency())};

 private:
  Result<std::optional<SnapshotRecord>> find_bake(const SandboxRecord& sandbox) const;
  Result<std::vector<Path>> layers_of(const catalog::Blueprint& blueprint) const;
  Result<diff::Files> files_of(const SandboxRecord& sandbox, const SnapshotRecord& snapshot) const;
  Result<diff::Files> files_of(LockedSandbox& locked, std::vector<std::string>& warnings) const;
};

}  // namespace unclone::service
