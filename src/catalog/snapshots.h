// The snapshots that are stored.
#pragma once

#include "catalog/database.h"
#include "catalog/manifest.h"

namespace unclone::catalog {

struct SnapshotRecord {
  std::string tenant;
  /// The template's build, and which of its bakes this is.
  std::string build;
  std::string bake;
  std::int64_t created = 0;
  Manifest manifest;
};

Result<void> add_snapshot(Database& database, const SnapshotRecord& snapshot);
Result<std::optional<SnapshotRecord>> find_bake(Database& database, const std::string& build,
                                                const std::string& bake);
Result<std::vector<SnapshotRecord>> all_snapshots(Database& database);
/// Forgets the bakes of builds that are no template's any more.
Result<void> drop_outdated_bakes(Database& database);

}  // namespace unclone::catalog
