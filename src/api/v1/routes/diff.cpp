// The route that lists a sandbox's changed files.
#include "api/v1/files.h"
#include "api/v1/views.h"

namespace unclone::api::v1 {
namespace {

Result<diff::Scope> read_scope(const Call& call) {
  diff::Scope scope;
  scope.most = TRY(call.number("limit", 1, diff::kMostChanges)).value_or(scope.most);
  const std::string path = call.query("path").value_or("/");
  if (!path.starts_with('/') || path.find('\0') != std::string::npos)
    return fail(Fault::invalid, "path must be absolute");
  scope.path = Path(path).lexically_normal();
  if (scope.path.ends_with('/')) scope.path.pop_back();
  return scope;
}

Json changed_file_json(const diff::Change& change) {
  Json json = {{"change", name_of(change.kind)}};
  set_bytes(json, "path", change.path);
  json.update({{"type", type_of(change.mode)}, {"size", change.size}});
  return json;
}

Result<Response> diff_sandbox(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  std::optional<catalog::SnapshotRecord> since;
  if (const auto snapshot = call.query("snapshot")) since = TRY(stored_snapshot(call, *snapshot));
  const auto [changes, snapshot, warnings] = TRY(call.diff(id, since, TRY(read_scope(call))));
  Response response = json_response(
      with_warnings({{"snapshot", snapshot.text.empty() ? Json() : Json(snapshot.text)},
                     {"truncated", changes.truncated}},
                    warnings));
  // The items are added as text, as a tree of so many would take ten times the memory.
  std::string& body = response.body;
  body.replace(body.rfind('}'), std::string::npos, R"(,"items":[)");
  for (const diff::Change& change : changes.items) {
    if (body.back() != '[') body.back() = ',';
    body += to_text(changed_file_json(change));
  }
  body += "]}\n";
  return response;
}

}  // namespace

Routes kDiffRoutes = {
    {"GET", "/sandboxes/{id}/diff", Rank::tenant, diff_sandbox, "snapshot path limit"},
};

}  // namespace unclone::api::v1
