// A sandbox in which guest/probes/heavy.py runs.
#pragma once

#include "bench/rig.h"

namespace unclone::bench {

/// Its forks are workers too.
struct Worker {
  static Result<Worker> create(Rig& rig);

  Result<double> ask(std::string_view command) const;
  /// 1 MiB of change if it is heavy. An idle one only answers.
  Result<void> step() const;

  /// These three record how long they took, unless `figure` is empty. A fork's and a rollback's
  /// time ends at the first output of a command.
  Result<SnapshotId> checkpoint(Report& report, const std::string& figure = {}) const;
  Result<Worker> fork(Report& report, const std::string& figure = {}) const;
  Result<void> roll_back(const SnapshotId& to, Report& report, const std::string& figure) const;
  Result<void> remove() const;

  /// Records the longest that its workload stands still during `job`.
  Result<void> watch(Report& report, const std::string& figure,
                     const std::function<Result<void>()>& job) const;

  Rig* rig = nullptr;
  SandboxId id;
  bool is_heavy = false;
};

}  // namespace unclone::bench
