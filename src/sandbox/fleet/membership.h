// A process's part in a fleet: the database, its lease there, and what it knows of the nodes.
#pragma once

#include "base/work_folder.h"
#include "sandbox/fleet/lease.h"
#include "sandbox/fleet/lookout.h"
#include "sandbox/settings.h"
#include "store/store.h"

namespace unclone::sandbox {

/// Held until it is dropped.
using Lock = std::shared_ptr<void>;

/// The object that marks a store as a fleet's. Its description is the fleet's ID.
inline constexpr const char* kFleetMark = "fleet";

struct Membership {
  static Result<std::unique_ptr<Membership>> join(const FleetSettings& settings);

  /// Refuses a store that is not this fleet's, as a sweep would empty it. An empty one becomes it.
  Result<store::Store> open_store(store::Settings settings);

  /// Across the fleet. Fails with Fault::timeout if it is still another's at the deadline.
  Result<Lock> lock(const std::string& name, Deadline deadline,
                    Sharing sharing = Sharing::exclusive) const;

  /// Whether any node has such an edition. What it needs must stay during a rolling upgrade.
  bool has_edition(const std::function<bool(const std::string&)>& is_it);

  const std::shared_ptr<catalog::Postgres> database;
  const std::unique_ptr<Lease> lease;
  Lookout lookout;
  /// Known once the store is open.
  std::string id;
};

}  // namespace unclone::sandbox
