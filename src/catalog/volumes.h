// Volumes: tenants' folders, which outlive sandboxes and are in no snapshot.
#pragma once

#include "catalog/sandboxes.h"

namespace unclone::catalog {

struct VolumeRecord {
  /// Names its folder. A name that is used again is that of another volume.
  VolumeId id;
  std::string tenant;
  std::string name;
  /// In a fleet, the name of the node whose home has its folder.
  std::string node;
  std::int64_t created = 0;
  /// The most that it may hold.
  std::uint64_t size = 0;
};

/// Refuses a name that the tenant has already.
Result<void> add_volume(Database& database, const VolumeRecord& volume);
Result<VolumeRecord> get_volume(Database& database, const VolumeId& id);
Result<VolumeRecord> find_volume(Database& database, const std::string& tenant,
                                 const std::string& name);
/// Those of one tenant, or of all, by name.
Result<std::vector<VolumeRecord>> list_volumes(Database& database,
                                               const std::optional<std::string>& tenant);
/// Writes its size and its node.
Result<void> update_volume(Database& database, const VolumeRecord& volume);
/// The sandboxes that mount it, in any state.
Result<std::vector<std::string>> volume_users(Database& database, const VolumeId& id);

/// Frees its name, and leaves its folder for its node to delete. Refuses while it has a user.
Result<void> retire_volume(Database& database, const VolumeId& id);
Result<std::vector<VolumeRecord>> retired_volumes(Database& database);
/// For a retired one whose folder is gone.
Result<void> forget_volume(Database& database, const VolumeId& id);

}  // namespace unclone::catalog
