// The routes of snapshots.
#include "api/v1/requests.h"
#include "api/v1/views.h"

namespace unclone::api::v1 {
namespace {

Result<Response> list_snapshots(const Call& call) {
  Json items = Json::array();
  for (const catalog::SnapshotRecord& snapshot : TRY(visible_snapshots(call)))
    items.push_back(TRY(snapshot_json(call, snapshot)));
  return json_response({{"items", items}});
}

Result<Response> inspect_snapshot(const Call& call) {
  return json_response(TRY(snapshot_json(call, TRY(visible_snapshot(call, call.slots.at(0))))));
}

Result<catalog::SnapshotRecord> stored_snapshot(const Call& call) {
  catalog::SnapshotRecord snapshot = TRY(visible_snapshot(call, call.slots.at(0)));
  if (snapshot.stored) return snapshot;
  return fail(Fault::conflict, "snapshot {} is not stored; it is known only as an ancestor",
              snapshot.id());
}

Result<Response> remove_snapshot(const Call& call) {
  return remove_checkpoint(call, TRY(stored_snapshot(call)));
}

Json verification_json(const service::Verification& result) {
  return {{"id", result.snapshot.text},
          {"ok", result.problem.empty()},
          {"problem", result.problem.empty() ? Json() : Json(result.problem)}};
}

Result<Response> verify_snapshot(const Call& call) {
  const catalog::SnapshotRecord snapshot = TRY(stored_snapshot(call));
  const auto results = TRY(call.upkeep.verify({&snapshot, 1}));
  if (results.empty()) return snapshot.id().missing();
  return json_response(verification_json(results.front()));
}

Result<Response> verify_snapshots(const Call& call) {
  const std::vector<catalog::SnapshotRecord> snapshots = TRY(visible_snapshots(call));
  Json items = Json::array();
  for (const service::Verification& result : TRY(call.upkeep.verify(snapshots)))
    items.push_back(verification_json(result));
  return json_response({{"items", items}});
}

Result<Response> collect_garbage(const Call& call) {
  if (TRY(call.upkeep.sweep_now(10s))) return Response();
  return fail(Fault::busy, "a snapshot is being stored or verified; try again");
}

}  // namespace

Routes kSnapshotRoutes = {
    {"GET", "/snapshots", Rank::tenant, list_snapshots},
    {"GET", "/snapshots/{snapshot}", Rank::tenant, inspect_snapshot},
    {"DELETE", "/snapshots/{snapshot}", Rank::tenant, remove_snapshot},
    {"POST", "/snapshots/{snapshot}/verify", Rank::tenant, verify_snapshot},
    {"POST", "/verify", Rank::tenant, verify_snapshots},
    {"POST", "/gc", Rank::owner, collect_garbage},
};

}  // namespace unclone::api::v1
