// Records what has already happened to a sandbox's VM, for whoever has the sandbox's lock.
#pragma once

#include <atomic>

#include "service/state/events.h"
#include "service/state/instance_table.h"
#include "service/state/leftovers.h"
#include "service/state/pending_writes.h"

namespace unclone::service {

struct Recorder {
  /// Ends its VM, and puts its disk among the leftovers.
  Result<void> mark_lost(const SandboxId& id, const std::string& reason) const;
  /// For a running sandbox that has no VM. One that was leaving its park is parked as before.
  Result<void> note_vm_gone(const SandboxRecord& record, const std::string& reason) const;
  /// Deletes the record of a sandbox that never came to life.
  void discard_unstarted(const SandboxId& id) const;
  // For recovery, after a crash in the middle of one of the above.
  /// The new VM runs: gives up the park, and the descendant slots that its history no longer has.
  /// With `same_history` it ran on from the same checkpoint before, and gives up nothing.
  Result<SandboxRecord> finish_switch(const SandboxId& id, const std::string& reason,
                                      bool same_history = false) const;

  catalog::Database& database;
  Events& events;
  InstanceTable& instances;
  Leftovers& leftovers;
  PendingWrites& pending_writes;
  std::atomic<bool>& sweep_due;

 private:
  void end_vm(const SandboxId& id, const Error& cause) const;
};

}  // namespace unclone::service
