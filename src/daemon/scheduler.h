// What the daemon does unasked: it adopts VMs, samples memory and load, stores the disks of those
// that have died, ends what has expired, holds and parks under pressure, refills the pool, and
// sweeps, scrubs and mends the store.
#pragma once

#include <set>

#include "base/process/tasks.h"
#include "fleet/local_node.h"
#include "service/background/chores.h"

namespace unclone::daemon {

/// Its own thread never waits for a guest or the catalog. Whatever might is a chore, with a thread
/// of its own.
class Scheduler {
 public:
  /// `node` is null on a single host.
  Scheduler(service::Service& service, fleet::LocalNode* node);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  /// Starts nothing more, and waits for the chores under way until the deadline.
  void stop(Deadline deadline);

 private:
  void look_around();
  void watch(const std::shared_ptr<service::Instance>& instance);
  Result<void> look_at_catalog();
  void look_after_store();
  void look_after_node();
  void retry_writes();

  Result<void> sweep_store();
  Result<void> sweep_patiently();
  Result<void> sweep_for_fleet();

  service::Service* service_;
  fleet::LocalNode* node_;
  Deadline next_folder_sweep_ = 5s;
  /// How long the next sweep waits for the stores under way. Only that chore touches it.
  Milliseconds sweep_patience_ = 3s;
  Deadline next_upkeep_ = 0s;
  Deadline next_poll_ = 0s;
  std::atomic<Deadline> next_fleet_sweep_{service_->config.gc_interval};
  service::Chores chores_{service_->vms.progress};
  std::jthread thread_;
  /// Looks for shortages, which cannot wait for the other's round.
  std::jthread watch_;
};

}  // namespace unclone::daemon
