// The folders of sandboxes whose VM has died, or has not yet been taken over from an earlier
// daemon. Each holds the only copy of a disk, and is safe from sweeps for as long as it is here.
#pragma once

#include <map>
#include <mutex>

#include "base/id.h"
#include "service/state/memory_ledger.h"
#include "vmm/vmm.h"

namespace unclone::service {

/// Only for whoever has the sandbox's lock.
struct Leftover {
  WorkFolder folder;
  /// Both are null once the VM has ended.
  std::unique_ptr<vmm::Vm> vm;
  std::shared_ptr<Charge> charge;
};

/// Any thread may use it.
class Leftovers {
 public:
  void add(const SandboxId& id, Leftover leftover);
  std::shared_ptr<Leftover> find(const SandboxId& id);
  std::vector<SandboxId> ids();
  /// Kills its VM and removes its folder, unless they have been moved out.
  void drop(const SandboxId& id);

 private:
  std::mutex mutex_;
  std::map<SandboxId, std::shared_ptr<Leftover>> entries_;
};

}  // namespace unclone::service
