// The routes of snapshots. E2B's are checkpoints with no limit on descendants, and count as
// templates.

#include "api/e2b/routes.h"
#include "api/v1/requests.h"
#include "api/v1/views.h"
#include "base/names.h"
#include "catalog/templates.h"

namespace unclone::api::e2b {
namespace {

using catalog::SnapshotRecord;

/// NAME or NAME:TAG. Empty if none is given.
Result<std::string> read_new_name(const Call& call, const Fields& body) {
  const std::optional<std::string> given = TRY(body.text("name"));
  if (!given) return "";
  std::string name = without_default_tag(*given);
  const std::size_t colon = name.find(':');
  TRY(check_name("a snapshot", name.substr(0, colon)));
  if (colon != std::string::npos) TRY(check_name("a tag", name.substr(colon + 1)));
  if (SnapshotId::parse(name) || TRY(is_public_template(call, name)).has_value())
    return fail(Fault::conflict, "'{}' is a template's name, or has the form of a snapshot's ID",
                name);
  return name;
}

Result<Json> checkpoint_json(const Call& call, const SnapshotId& id) {
  const std::vector<std::string> names = TRY(call.queries.names_of_snapshot(id));
  return Json{{"snapshotID", id.text}, {"names", names}};
}

Result<Response> create_snapshot(const Call& call) {
  const SandboxId id = TRY(living_sandbox(call)).id;
  const Fields body = TRY(call.body({"name", "memory"}));
  const bool cold = !TRY(body.flag("memory")).value_or(true);
  TRY(refuse_idempotency_key(call));
  const std::string name = TRY(read_new_name(call, body));
  const SnapshotRecord made =
      TRY(call.checkpoint(id, {{}, call.config.checkpoint_ttl, name, cold}));
  return json_response(TRY(checkpoint_json(call, made.id())), 201);
}

/// Newest first.
Result<std::vector<SnapshotRecord>> wanted_checkpoints(const Call& call) {
  std::vector<SnapshotRecord> found;
  if (const auto name = call.query("name")) {
    if (auto named = TRY(find_snapshot(call, *name))) found.push_back(*std::move(named));
  } else {
    found = TRY(v1::visible_snapshots(call));
  }
  const std::optional<std::string> source = call.query("sandboxID");
  const v1::PageMark mark = TRY(v1::read_page_mark(call, "nextToken"));
  std::erase_if(found, [&](const SnapshotRecord& one) {
    return !one.stored || one.occasion != catalog::Occasion::checkpoint ||
           (source && source != one.source.text && source != dashed(one.source)) ||
           (!mark.second.empty() && v1::PageMark(one.created, one.id().text) >= mark);
  });
  std::ranges::reverse(found);
  return found;
}

Result<Response> list_snapshots(const Call& call) {
  const std::int64_t limit = TRY(read_page_size(call));
  std::vector<SnapshotRecord> found = TRY(wanted_checkpoints(call));
  std::optional<std::string> next;
  if (std::ssize(found) > limit) {
    found.resize(limit);
    next = v1::format_page_mark({found.back().created, found.back().id().text});
  }
  Json items = Json::array();
  for (const SnapshotRecord& snapshot : found)
    items.push_back(TRY(checkpoint_json(call, snapshot.id())));
  return page_response(items, next);
}

}  // namespace

Result<std::optional<SnapshotRecord>> find_snapshot(const Call& call, const std::string& name) {
  const std::string plain = without_default_tag(name);
  if (!SnapshotId::parse(plain)) return call.queries.named_snapshot(call.caller.tenant, plain);
  const auto snapshot = TRY(if_found(v1::visible_snapshot(call, plain)));
  return snapshot && snapshot->stored ? snapshot : std::nullopt;
}

v1::Routes kSnapshotRoutes = {
    {"POST", "/sandboxes/{id}/snapshots", Rank::tenant, create_snapshot, "", Route::Body::json},
    {"GET", "/snapshots", Rank::tenant, list_snapshots, "sandboxID name limit nextToken"},
};

}  // namespace unclone::api::e2b
