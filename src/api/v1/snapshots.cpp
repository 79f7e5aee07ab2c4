// The routes of snapshots.
#include <array>

#include "api/v1/requests.h"
#include "api/v1/views.h"
#include "sandbox/sweep.h"
#include "service/upkeep.h"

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

Result<Response> verify_snapshot(const Call& call) {
  const catalog::SnapshotRecord snapshot = TRY(stored_snapshot(call));
  std::set<std::string> sound;
  const Result<void> checked = service::verify(call.service, snapshot, sound);
  if (!checked && checked.error().fault != Fault::damaged) TRY(checked);
  return json_response({{"id", snapshot.id().text},
                        {"ok", checked.has_value()},
                        {"problem", checked ? Json() : Json(checked.error().message)}});
}

Result<Response> collect_garbage(const Call& call) {
  if (TRY(sandbox::sweep(*call.service.host, 10s))) return Response();
  return fail(Fault::busy, "a build, an audit or a capture is using the store");
}

constexpr std::array kSnapshotRoutes = {
    Route{"GET", "/snapshots", Rank::tenant, list_snapshots},
    Route{"GET", "/snapshots/{snapshot}", Rank::tenant, inspect_snapshot},
    Route{"DELETE", "/snapshots/{snapshot}", Rank::tenant, remove_snapshot},
    Route{"POST", "/snapshots/{snapshot}/verify", Rank::tenant, verify_snapshot},
    Route{"POST", "/gc", Rank::owner, collect_garbage},
};

}  // namespace

std::span<const Route> snapshot_routes() {
  return kSnapshotRoutes;
}

}  // namespace unclone::api::v1
