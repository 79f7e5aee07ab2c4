// The routes of snapshots. E2B's are checkpoints with no limit on descendants, and count as
// templates.

#include "api/e2b/routes.h"
#include "api/v1/requests.h"
#include "api/v1/views.h"
#include "base/names.h"
#include "catalog/templates.h"
#include "image/interpreter.h"
#include "templates/shipped.h"

namespace unclone::api::e2b {
namespace {

using catalog::SnapshotRecord;

std::string without_default_tag(std::string name) {
  constexpr std::string_view kTag = ":default";
  if (name.ends_with(kTag)) name.resize(name.size() - kTag.size());
  return name;
}

/// Empty if the caller has no template of that name.
Result<std::optional<bool>> is_public_template(const Call& call, const std::string& name) {
  const std::string own = template_named(name);
  const auto built = TRY(call.queries.find_template(call.caller.tenant, own));
  if (built) return std::optional(built->content.recipe.is_public);
  // These are built on first use.
  if (own == image::kBaseTemplate || templates::find_shipped(own)) return std::optional(true);
  return std::nullopt;
}

Result<bool> is_template(const Call& call, const std::string& name) {
  return TRY(is_public_template(call, name)).has_value();
}

/// NAME or NAME:TAG. Empty if none is given.
Result<std::string> read_new_name(const Call& call, const Fields& body) {
  const std::optional<std::string> given = TRY(body.text("name"));
  if (!given) return "";
  std::string name = without_default_tag(*given);
  const std::size_t colon = name.find(':');
  TRY(check_name("a snapshot", name.substr(0, colon)));
  if (colon != std::string::npos) TRY(check_name("a tag", name.substr(colon + 1)));
  if (SnapshotId::parse(name) || TRY(is_template(call, name)))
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

Result<Response> delete_snapshot(const Call& call) {
  const std::string& name = call.slots.at(0);
  if (const auto snapshot = TRY(find_snapshot(call, name)))
    return v1::remove_checkpoint(call, *snapshot);
  if (TRY(is_template(call, name)))
    return unsupported("deleting a template through E2B's API; use 'unclone template rm'");
  return SnapshotId{printable(name.substr(0, 80))}.missing();
}

/// Programs ask this before they would build a template.
Result<Response> look_up_name(const Call& call) {
  const std::string& name = call.slots.at(0);
  if (const auto snapshot = TRY(find_snapshot(call, name)))
    return json_response({{"templateID", snapshot->id().text}, {"public", false}});
  if (const std::optional<bool> is_public = TRY(is_public_template(call, name)))
    return json_response({{"templateID", template_named(name)}, {"public", *is_public}});
  return fail(Fault::not_found, "there is no template '{}'", printable(name.substr(0, 80)));
}

}  // namespace

std::string template_named(std::string name) {
  name = without_default_tag(std::move(name));
  return name == "code-interpreter-v1" ? std::string(image::kInterpreterTemplate) : name;
}

Result<std::optional<SnapshotRecord>> find_snapshot(const Call& call, const std::string& name) {
  const std::string plain = without_default_tag(name);
  if (!SnapshotId::parse(plain)) return call.queries.named_snapshot(call.caller.tenant, plain);
  const auto snapshot = TRY(if_found(v1::visible_snapshot(call, plain)));
  return snapshot && snapshot->stored ? snapshot : std::nullopt;
}

v1::Routes kSnapshotRoutes = {
    {"GET", "/templates/aliases/{name}", Rank::tenant, look_up_name},
    {"POST", "/sandboxes/{id}/snapshots", Rank::tenant, create_snapshot, "", Route::Body::json},
    {"GET", "/snapshots", Rank::tenant, list_snapshots, "sandboxID name limit nextToken"},
    {"DELETE", "/templates/{snapshot}", Rank::tenant, delete_snapshot},
};

}  // namespace unclone::api::e2b
