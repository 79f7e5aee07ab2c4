// Clones grow after they were admitted. This keeps them from running the host out of memory.
#pragma once

#include "service/operations/park.h"

namespace unclone::service {

struct MemoryPressure {
  /// Until the pressure is gone: ends the standbys, drains the pool, drops loaded snapshots, then
  /// parks the sandboxes that were used longest ago. Past the memory limit itself, one whose guest
  /// resists that is killed.
  Result<void> relieve() const;

  const config::Config& config;
  vm::Standbys& standbys;
  InstanceTable& instances;
  MemoryLedger& ledger;
  Pool& pool;
  LoadedSnapshots& loaded;
  const Admission& admission;
  const Recorder& recorder;
  const SandboxLocks& sandbox_locks;
  const Park& park;
};

}  // namespace unclone::service
