#include "catalog/snapshots.h"

#include "catalog/shareables.h"
#include "catalog/stored_objects.h"
#include "wire/codec.h"

namespace unclone::catalog {
namespace {

/// A snapshot's count is spread over rows, so that the nodes of a fleet seldom write the same one.
constexpr std::uint64_t kRestoreShards = 64;
constexpr std::string_view kRestores =
    "restores + (SELECT CAST(COALESCE(SUM(counted), 0) AS BIGINT) FROM restore_counts WHERE "
    "snapshot = id)";

std::string select_snapshots(std::string_view rest, std::string_view restores = kRestores) {
  return fmt::format(
      "SELECT tenant, occasion, template, build, bake, parent, source, created, stored, max_live, "
      "max_restores, copyable, {} AS restored, manifest, expires, problem FROM snapshots {}",
      restores, rest);
}

Result<SnapshotRecord> read_snapshot(Row& row) {
  SnapshotRecord snapshot;
  snapshot.tenant = row.text();
  snapshot.occasion = TRY(parse_choice<Occasion>(row.text()));
  snapshot.template_name = row.text();
  snapshot.build = row.text();
  snapshot.bake = row.text();
  snapshot.parent = {row.text()};
  snapshot.source = {row.text()};
  snapshot.created = row.number();
  snapshot.stored = row.number() != 0;
  snapshot.policy = {row.number_or_null(), row.number_or_null(), row.number() != 0};
  snapshot.restores = row.number();
  snapshot.manifest = TRY(wire::decode<Manifest>(row.text()));
  snapshot.expires = row.number_or_null();
  snapshot.problem = row.text();
  return snapshot;
}

/// A park counts as its sandbox's, and a bake is in no quota.
std::vector<Shareable> counted_in(const SnapshotRecord& snapshot) {
  if (!snapshot.stored || snapshot.occasion != Occasion::checkpoint) return {};
  return snapshot.manifest.holding().shareables;
}

Result<SnapshotRecord> select_snapshot(Database& database, const SnapshotId& id,
                                       std::string_view restores) {
  auto found = TRY(
      database.select_one(read_snapshot, select_snapshots("WHERE id = $1", restores), {id.text}));
  if (!found) return id.missing();
  return *std::move(found);
}

}  // namespace

Policy Policy::within(const Policy& other) const {
  const auto lower = [](std::optional<std::int64_t> one, std::optional<std::int64_t> another) {
    return one && another ? std::min(one, another) : std::max(one, another);
  };
  return {lower(max_live, other.max_live), lower(max_restores, other.max_restores),
          copyable && other.copyable};
}

Result<void> add_snapshot(Database& database, const SnapshotRecord& snapshot) {
  const Policy& policy = snapshot.policy;
  const auto insert = [&]() -> Result<void> {
    TRY(change_shareables(database, snapshot.tenant, {}, counted_in(snapshot)));
    TRY(database.change(
        "INSERT INTO snapshots (id, tenant, occasion, template, build, bake, parent, source, "
        "created, stored, max_live, max_restores, copyable, restores, manifest, expires, size) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)",
        {snapshot.id().text, snapshot.tenant, name_of(snapshot.occasion), snapshot.template_name,
         snapshot.build, snapshot.bake, snapshot.parent.text, snapshot.source.text,
         snapshot.created, truth(snapshot.stored), nullable(policy.max_live),
         nullable(policy.max_restores), truth(policy.copyable), snapshot.restores,
         Blob{wire::encode(snapshot.manifest)}, nullable(snapshot.expires),
         static_cast<std::int64_t>(own_bytes(snapshot.manifest.holding()))}));
    return snapshot.stored ? note_objects(database, snapshot.manifest) : Result<void>();
  };
  // In a transaction, which fails if the lease that held off the sweeps has ended.
  return database.transact(insert);
}

Result<SnapshotRecord> get_snapshot(Database& database, const SnapshotId& id) {
  return select_snapshot(database, id, kRestores);
}

Result<SnapshotRecord> get_snapshot_to_restore(Database& database, const SnapshotId& id) {
  return select_snapshot(
      database, id, fmt::format("CASE WHEN max_restores IS NULL THEN 0 ELSE {} END", kRestores));
}

Result<void> count_restore(Database& database, const SnapshotId& id) {
  return database.change(
      "INSERT INTO restore_counts (snapshot, shard, counted) VALUES ($1, $2, 1) "
      "ON CONFLICT (snapshot, shard) DO UPDATE SET counted = restore_counts.counted + 1",
      {id.text, static_cast<std::int64_t>(random_number() % kRestoreShards)});
}

Result<void> uncount_restore(Database& database, const SnapshotId& id) {
  return database.change(
      fmt::format("UPDATE snapshots SET restores = restores - 1 WHERE id = $1 AND {} > 0",
                  kRestores),
      {id.text});
}

Result<std::vector<SnapshotRecord>> find_bakes(Database& database, const std::string& build,
                                               const std::string& bake) {
  return database.select(
      read_snapshot,
      select_snapshots("WHERE build = $1 AND bake = $2 AND stored = 1 ORDER BY restored, created"),
      {build, bake});
}

Result<std::vector<SnapshotRecord>> all_bakes(Database& database, const std::string& build) {
  return database.select(
      read_snapshot, select_snapshots("WHERE build = $1 AND stored = 1 ORDER BY created"), {build});
}

Result<std::size_t> count_checkpoints(Database& database, const std::string& tenant) {
  return TRY(database.run("SELECT COUNT(*) FROM snapshots WHERE stored = 1 AND occasion = "
                          "'checkpoint' AND tenant = $1",
                          {tenant}))
      .at(0)
      .number();
}

Result<std::optional<SnapshotId>> last_checkpoint(Database& database, const SandboxId& sandbox) {
  return database.select_one<SnapshotId>(
      [](Row& row) { return Result<SnapshotId>(SnapshotId{row.text()}); },
      "SELECT id FROM snapshots WHERE source = $1 AND occasion = 'checkpoint' AND stored = 1 "
      "ORDER BY created DESC LIMIT 1",
      {sandbox.text});
}

Result<std::vector<SnapshotRecord>> all_snapshots(Database& database) {
  return database.select(read_snapshot, select_snapshots("ORDER BY created, id"));
}

Result<std::vector<SnapshotRecord>> expired_snapshots(Database& database, std::int64_t now) {
  return database.select(read_snapshot, select_snapshots("WHERE stored = 1 AND expires <= $1"),
                         {now});
}

Result<void> name_snapshot(Database& database, const SnapshotRecord& snapshot,
                           const std::string& name) {
  return database.change(
      "INSERT INTO snapshot_names (tenant, name, snapshot) VALUES ($1, $2, $3) "
      "ON CONFLICT (tenant, name) DO UPDATE SET snapshot = $3",
      {snapshot.tenant, name, snapshot.id().text});
}

Result<std::optional<SnapshotRecord>> find_named_snapshot(Database& database,
                                                          const std::string& tenant,
                                                          const std::string& name) {
  return database.select_one(read_snapshot,
                             select_snapshots("WHERE stored = 1 AND id IN (SELECT snapshot FROM "
                                              "snapshot_names WHERE tenant = $1 AND name = $2)"),
                             {tenant, name});
}

Result<std::vector<std::string>> names_of_snapshot(Database& database, const SnapshotId& id) {
  return database.texts("SELECT name FROM snapshot_names WHERE snapshot = $1 ORDER BY name",
                        {id.text});
}

Result<void> set_limits(Database& database, const SnapshotRecord& snapshot) {
  return database.change(
      "UPDATE snapshots SET max_live = $2, max_restores = $3, expires = $4 WHERE id = $1",
      {snapshot.id().text, nullable(snapshot.policy.max_live),
       nullable(snapshot.policy.max_restores), nullable(snapshot.expires)});
}

Result<void> set_problem(Database& database, const SnapshotId& id, const std::string& problem) {
  return database.change("UPDATE snapshots SET problem = $2 WHERE id = $1", {id.text, problem});
}

Result<void> retire_snapshot(Database& database, const SnapshotId& id) {
  return database.transact([&]() -> Result<void> {
    if (const auto snapshot = TRY(if_found(get_snapshot(database, id))))
      TRY(change_shareables(database, snapshot->tenant, counted_in(*snapshot), {}));
    TRY(forget_objects(database, id));
    return database.change("UPDATE snapshots SET stored = 0 WHERE id = $1", {id.text});
  });
}

Result<void> prune_snapshots(Database& database) {
  return database.transact([&]() -> Result<void> {
    TRY(
        database.change("UPDATE snapshots SET stored = 0 WHERE stored = 1 AND ("
                        "(occasion = 'template' AND build NOT IN (SELECT build FROM builds)) OR "
                        "(occasion = 'park' AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE "
                        "sandboxes.id = snapshots.source AND parked_in = snapshots.id)))"));
    return database.change(
        "WITH RECURSIVE needed (id) AS (SELECT id FROM snapshots WHERE stored = 1 UNION SELECT "
        "snapshot FROM sandboxes "
        "UNION SELECT parent FROM snapshots JOIN needed USING (id)) "
        "DELETE FROM snapshots WHERE id IN (SELECT id FROM snapshots WHERE stored = 0 EXCEPT "
        "SELECT id FROM needed)");
  });
}

}  // namespace unclone::catalog
