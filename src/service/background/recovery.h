// Making the host agree with the catalog, after the last daemon ended in whatever way.
#pragma once

#include <functional>

#include "config/config.h"
#include "service/state/node_role.h"
#include "service/steps/recorder.h"

namespace unclone::service {

/// vmm::find_orphans, or what a test has in its stead.
using FindOrphans = std::function<std::vector<vmm::Orphan>(const Path& parent)>;

struct Recovery {
  /// Puts the VMs and disks of sandboxes among the leftovers, marks as lost those that ran and have
  /// no VM, kills every other VM that was left behind, and forgets the sandboxes that were still
  /// starting. It waits for no VM. `strays_are_gone` is called once those others have been killed.
  Result<void> run(const FindOrphans& find_orphans,
                   const std::function<void()>& strays_are_gone) const;

  const config::Config& config;
  catalog::Database& database;
  const NodeRole& node_role;
  Leftovers& leftovers;
  MemoryLedger& ledger;
  const Recorder& recorder;

 private:
  Result<std::vector<SandboxRecord>> sandboxes_with_folders() const;
};

}  // namespace unclone::service
