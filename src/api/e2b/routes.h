// What the routes of E2B's control API have in common. They are made of the same parts as /v1's.
#pragma once

#include "api/v1/call.h"
#include "catalog/snapshots.h"
#include "catalog/templates.h"

namespace unclone::api::e2b {

using catalog::SandboxRecord;
using catalog::State;
using http::Response;
using v1::Call;
using v1::Fields;
using v1::json_response;
using v1::Route;

/// Creating, connecting, pausing, forking and killing.
extern v1::Routes kLifecycleRoutes;
/// Information, lists and metrics.
extern v1::Routes kListingRoutes;
extern v1::Routes kSnapshotRoutes;
extern v1::Routes kBuildRoutes;
/// All but building.
extern v1::Routes kTemplateRoutes;
extern v1::Routes kVolumeRoutes;
extern v1::Routes kSecretRoutes;

Response error_response(const Error& error);

inline Failure unsupported(std::string_view what) {
  return fail(Fault::invalid, "Unclone does not support {}", what);
}

/// Refuses each of these fields that asks for anything: one that is not null, or empty.
Result<void> refuse_fields(const Fields& body, Fields::Names names);
/// Refuses a flag that is false. `what` is what that would ask for.
Result<void> refuse_false(const Fields& body, std::string_view name, std::string_view what);
/// For a call that could not honour one.
Result<void> refuse_idempotency_key(const Call& call);

Result<std::int64_t> read_page_size(const Call& call);
/// `next` is empty on the last page.
Response page_response(const Json& items, const std::optional<std::string>& next);

/// The sandbox in the first slot. E2B has no state for one that is lost, so that is not found.
Result<SandboxRecord> living_sandbox(const Call& call);

/// Unclone's name for a build of a template, given E2B's: [TEAM/]NAME[:TAG], where a team is a
/// tenant, and letter case matters only if the caller has a template that is spelled just so.
std::string template_named(const Call& call, std::string_view name);
Result<catalog::Template> find_template(const Call& call, std::string_view name);
/// Empty if the caller has no template of that name, whatever its tag.
Result<std::optional<bool>> is_public_template(const Call& call, std::string_view name);

struct BuildName {
  std::string name;
  /// At least one.
  std::vector<std::string> tags;
};
/// For a new build. `name` may have a tag too.
Result<BuildName> read_build_name(const Call& call, std::string_view name,
                                  std::vector<std::string> tags);

/// The stored snapshot with that ID or name, if the caller has one.
Result<std::optional<catalog::SnapshotRecord>> find_snapshot(const Call& call,
                                                             const std::string& name);

}  // namespace unclone::api::e2b
