// Bakes that the daemon makes: each is admitted like a sandbox, and published as an event.
#pragma once

#include <map>
#include <mutex>

#include "service/capacity/admission.h"
#include "service/capacity/quotas.h"
#include "templates/bakes.h"

namespace unclone::service {

/// The templates that a create found short of bakes, until the scheduler takes them.
class DueBakes {
 public:
  void add(const templates::Bakes& bakes) {
    const std::scoped_lock lock(mutex_);
    due_.insert_or_assign(bakes.key(), bakes);
  }

  std::map<std::string, templates::Bakes> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(due_, {});
  }

 private:
  std::mutex mutex_;
  std::map<std::string, templates::Bakes> due_;
};

struct Baker {
  /// The usable ones, least used first. If there is none, the caller waits for one. If another is
  /// due, it is left for the scheduler.
  Result<std::vector<catalog::SnapshotRecord>> find_or_bake(const templates::Bakes& bakes,
                                                            const std::string& tenant,
                                                            bool wait) const;
  /// Bakes until none is due, or the template has been replaced.
  Result<void> replenish(const templates::Bakes& bakes) const;
  /// Bakes an unhealthy template again, after building it from its recipe if a layer is damaged.
  Result<void> heal(const catalog::Template& built) const;

  snapshots::Repository& repository;
  catalog::Database& database;
  vm::Factory& vms;
  Events& events;
  NamedLocks& locks;
  const Quotas& quotas;
  const Admission& admission;
  mutable DueBakes due;

 private:
  Result<NamedLocks::Guard> lock_bakes(const templates::Bakes& bakes) const;
};

}  // namespace unclone::service
