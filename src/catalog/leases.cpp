#include "catalog/leases.h"

#include "catalog/descendant_slots.h"
#include "catalog/sql/schema.h"
#include "wire/codec.h"

namespace unclone::catalog {
namespace {

Result<LeaseRecord> read_lease(Row& row) {
  LeaseRecord lease{row.number(), row.number(), row.number()};
  lease.traits = TRY(wire::decode<NodeTraits>(row.text()));
  lease.load = TRY(wire::decode<NodeLoad>(row.text()));
  return lease;
}

/// One whose resume or rollback from a park was never acknowledged is parked as before.
Result<SandboxRecord> take_from_lost_node(Database& database, const SandboxRecord& sandbox) {
  if (!sandbox.parked_in.text.empty()) return return_to_park(database, sandbox.id);
  const std::optional<SnapshotId> mark = TRY(last_checkpoint(database, sandbox.id));
  return mark_lost(
      database, sandbox.id,
      fmt::format("its node {} was lost; {}", sandbox.details.node,
                  mark ? "its last checkpoint is " + mark->text : "it has no checkpoint"));
}

}  // namespace

Result<std::int64_t> take_lease(Database& database, std::int64_t length_ms) {
  std::int64_t fence = 0;
  TRY(database.transact([&]() -> Result<void> {
    fence = TRY(database.run("UPDATE fences SET latest = latest + 1 RETURNING latest", {}))
                .at(0)
                .number();
    TRY(database.change(
        "INSERT INTO leases (fence, length, version, home, traits) VALUES ($1, $2, $3, '', $4)",
        {fence, length_ms, current_version(), Blob{wire::encode(NodeTraits())}}));
    return database.change("INSERT INTO heartbeats (fence, beat, load) VALUES ($1, 0, $2)",
                           {fence, Blob{wire::encode(NodeLoad())}});
  }));
  return fence;
}

Result<bool> renew_lease(Database& database, std::int64_t fence, const NodeLoad& load) {
  return !TRY(database.run("UPDATE heartbeats SET beat = beat + 1, load = $2 WHERE fence = $1 "
                           "RETURNING beat",
                           {fence, Blob{wire::encode(load)}}))
              .empty();
}

Result<std::vector<LeaseRecord>> all_leases(Database& database) {
  return database.select(read_lease,
                         "SELECT fence, length, beat, traits, load FROM leases JOIN heartbeats "
                         "USING (fence) ORDER BY fence");
}

Result<void> become_node(Database& database, std::int64_t fence, const std::string& home,
                         const NodeTraits& traits) {
  return database.transact([&]() -> Result<void> {
    TRY(database.change(
        "UPDATE sandboxes SET lease = $1 WHERE lease IN (SELECT fence FROM leases WHERE home = $2)",
        {fence, home}));
    TRY(database.change("DELETE FROM leases WHERE home = $2 AND fence <> $1", {fence, home}));
    return database.change("UPDATE leases SET home = $2, traits = $3 WHERE fence = $1",
                           {fence, home, Blob{wire::encode(traits)}});
  });
}

Result<std::vector<SandboxRecord>> end_lease(Database& database, const LeaseRecord& lease) {
  std::vector<SandboxRecord> affected;
  TRY(database.transact([&]() -> Result<void> {
    affected.clear();
    if (TRY(database.run("DELETE FROM heartbeats WHERE fence = $1 AND beat = $2 RETURNING beat",
                         {lease.fence, lease.beat}))
            .empty())
      return {};
    TRY(database.change("DELETE FROM sandboxes WHERE lease = $1 AND state = 'starting'",
                        {lease.fence}));
    for (const SandboxRecord& sandbox :
         TRY(list_sandboxes(database, {.state = State::running, .lease = lease.fence}))) {
      affected.push_back(TRY(take_from_lost_node(database, sandbox)));
    }
    TRY(let_go_of_sandboxes(database, lease.fence));
    return database.change("DELETE FROM leases WHERE fence = $1", {lease.fence});
  }));
  return affected;
}

}  // namespace unclone::catalog
