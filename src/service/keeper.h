// What the daemon does unasked: it adopts VMs, samples memory and load, buries the dead and stores
// their disks, ends what has expired, holds and parks under pressure, refills the pool, and sweeps,
// scrubs and mends the store.
#pragma once

#include <set>

#include "base/tasks.h"
#include "service/service.h"

namespace unclone::service {

/// Its own thread never waits for a guest or the catalog. Whatever might is a chore, with a thread
/// of its own.
class Keeper {
 public:
  explicit Keeper(Service& service);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();

  /// Starts nothing more, and waits for the chores under way until the deadline.
  void stop(Deadline deadline);

 private:
  void look_around();
  void watch(const std::shared_ptr<Resident>& resident);
  Result<void> look_at_catalog();
  void look_after_store();
  void look_after_node();
  void retry_writes();
  /// Does nothing while a chore of the same name is under way, or has lately failed.
  void start_chore(const std::string& name, std::function<Result<void>()> chore);
  Result<void> sweep_store();
  Result<void> sweep_patiently();
  Result<void> sweep_for_fleet();

  struct Setback {
    Milliseconds pause = 500ms;
    Deadline until = 0s;
  };

  Service* service_;
  std::mutex mutex_;
  std::set<std::string> under_way_;
  std::map<std::string, Setback> setbacks_;
  Deadline next_folder_sweep_ = 5s;
  /// How long the next sweep waits for the stores under way. Only that chore touches it.
  Milliseconds sweep_patience_ = 3s;
  Deadline next_upkeep_ = 0s;
  Deadline next_poll_ = 0s;
  std::atomic<Deadline> next_fleet_sweep_{service_->config.gc_interval};
  Tasks chores_{256};
  std::jthread thread_;
  /// Looks for shortages, which cannot wait for the other's round.
  std::jthread watch_;
};

}  // namespace unclone::service
