#include "catalog/snapshots.h"

#include "wire/codec.h"

namespace unclone::catalog {
namespace {

constexpr const char* kSelectSnapshots =
    "SELECT tenant, build, bake, created, manifest FROM snapshots ";

Result<SnapshotRecord> read_snapshot(Row& row) {
  SnapshotRecord snapshot{row.text(), row.text(), row.text(), row.number(), {}};
  snapshot.manifest = TRY(wire::decode<Manifest>(row.text()));
  return snapshot;
}

}  // namespace

Result<void> add_snapshot(Database& database, const SnapshotRecord& snapshot) {
  return database.change("INSERT INTO snapshots VALUES ($1, $2, $3, $4, $5, $6)",
                         {snapshot.manifest.id.text, snapshot.tenant, snapshot.bake, snapshot.build,
                          snapshot.created, Blob{wire::encode(snapshot.manifest)}});
}

Result<std::optional<SnapshotRecord>> find_bake(Database& database, const std::string& build,
                                                const std::string& bake) {
  std::vector<SnapshotRecord> found = TRY(database.select(
      read_snapshot, std::string(kSelectSnapshots) + "WHERE build = $1 AND bake = $2",
      {build, bake}));
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

Result<std::vector<SnapshotRecord>> all_snapshots(Database& database) {
  return database.select(read_snapshot, kSelectSnapshots);
}

Result<void> drop_outdated_bakes(Database& database) {
  return database.change("DELETE FROM snapshots WHERE build NOT IN (SELECT build FROM templates)");
}

}  // namespace unclone::catalog
