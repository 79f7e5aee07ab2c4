// A process's part in a fleet: the database, its lease there, and what it knows of the nodes.
#pragma once

#include "base/io/work_folder.h"
#include "config/settings.h"
#include "fleet/lease.h"
#include "fleet/lease_monitor.h"
#include "snapshots/coordinator.h"
#include "store/store.h"

namespace unclone::fleet {

struct Membership final : snapshots::Coordinator {
  Membership(std::shared_ptr<catalog::Postgres> shared, std::unique_ptr<Lease> own)
      : database(std::move(shared)), lease(std::move(own)), monitor(*database, lease->fence()) {}
  static Result<std::unique_ptr<Membership>> join(const config::FleetSettings& settings);

  /// Refuses a store that is not this fleet's, as a sweep would empty it. An empty one becomes it.
  Result<store::Store> open_store(store::Settings settings);

  bool is_fleet() const override { return true; }
  Result<snapshots::Lock> lock(const std::string& name, Deadline deadline,
                               Sharing sharing) const override;
  Result<void> check_lease() const override { return lease->check(); }
  bool has_edition(const std::string& edition) override;

  const std::shared_ptr<catalog::Postgres> database;
  const std::unique_ptr<Lease> lease;
  LeaseMonitor monitor;
  /// Known once the store is open.
  std::string id;
};

}  // namespace unclone::fleet
