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

/// Empty if the body lacks the field, and an empty value if that is null.
template <class T>
std::optional<std::optional<T>> if_given(const Fields& body, std::string_view name,
                                         std::optional<T> value) {
  if (!value && !body.is_null(name)) return std::nullopt;
  return std::make_optional(value);
}

Result<Response> set_limits(const Call& call) {
  const SnapshotId id = TRY(visible_snapshot(call, call.slots.at(0))).id();
  const Fields body = TRY(call.body({"max_live", "max_restores", "ttl_seconds"}));
  const service::LimitsRequest request{
      if_given(body, "max_live", TRY(body.number("max_live", 1, 1'000'000'000))),
      if_given(body, "max_restores", TRY(body.number("max_restores", 1, 1'000'000'000))),
      if_given(body, "ttl_seconds", TRY(body.seconds("ttl_seconds"))),
      call.caller.issuer == kOwnersIssue ? "the host's owner" : "key " + call.caller.issuer};
  if (!request.max_live && !request.max_restores && !request.ttl)
    return fail(Fault::invalid, "give max_live, max_restores or ttl_seconds");
  return json_response(TRY(snapshot_json(call, TRY(call.set_limits(id, request)))));
}

Result<Response> remove_snapshot(const Call& call) {
  return remove_checkpoint(call, TRY(stored_snapshot(call, call.slots.at(0))));
}

Json verification_json(const service::Verification& result) {
  return {{"id", result.snapshot.text},
          {"ok", result.problem.empty()},
          {"problem", result.problem.empty() ? Json() : Json(result.problem)}};
}

Result<Response> verify_snapshot(const Call& call) {
  const catalog::SnapshotRecord snapshot = TRY(stored_snapshot(call, call.slots.at(0)));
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
    {"POST", "/snapshots/{snapshot}/limits", Rank::tenant, set_limits, "", Route::Body::json},
    {"POST", "/snapshots/{snapshot}/verify", Rank::tenant, verify_snapshot},
    {"POST", "/verify", Rank::tenant, verify_snapshots},
    {"POST", "/gc", Rank::owner, collect_garbage},
};

}  // namespace unclone::api::v1
