// The routes of a sandbox's life.
#include "api/node_choice.h"
#include "api/v1/credentials.h"
#include "api/v1/network.h"
#include "api/v1/requests.h"
#include "api/v1/secrets.h"
#include "api/v1/streams/build_exchange.h"
#include "api/v1/views.h"
#include "api/v1/volumes.h"
#include "snapshots/coverage.h"

namespace unclone::api::v1 {
namespace {

Result<Response> sandbox_response(const Call& call, const Result<catalog::SandboxRecord>& sandbox,
                                  unsigned status = 200) {
  return json_response(TRY(full_sandbox_json(call, TRY(sandbox))), status);
}

/// The answer to a call that starts or stops its VM.
Result<Response> switch_response(const Call& call, const Result<catalog::SandboxRecord>& sandbox,
                                 unsigned status = 200) {
  Json json = TRY(full_sandbox_json(call, TRY(sandbox)));
  return json_response(with_warnings(std::move(json), warnings_of(*sandbox)), status);
}

Result<bool> read_cold(const Fields& body) {
  return TRY(body.flag("cold")).value_or(false);
}

Result<service::SwitchOptions> read_switch_options(const Call& call, const Fields& body) {
  std::vector<service::SecretRequest> secrets = TRY(read_secrets(body));
  const bool cold = TRY(read_cold(body));
  const std::optional<std::uint64_t> disk_size = TRY(read_disk_size(call, body));
  return service::SwitchOptions{std::move(secrets), cold, disk_size};
}

Result<service::SandboxOptions> read_sandbox_options(const Call& call, const Fields& body) {
  service::SandboxOptions options;
  options.may_mount_host_folders = call.caller.rank == Rank::owner && call.caller.login.empty();
  options.identity = TRY(body.choice<catalog::IdentityMode>("identity")).value_or(options.identity);
  options.environment = TRY(body.environment("env"));
  options.secrets = TRY(read_secrets(body));
  options.grants.requests = TRY(read_grants(body));
  options.grants.inherits = TRY(body.flag("inherit_credentials")).value_or(true);
  options.allow_secrets = TRY(body.flag("allow_secrets")).value_or(false);
  options.allow_uncovered = TRY(body.flag("allow_uncovered")).value_or(false);
  if (const auto rules = TRY(body.object("network", kEgressFields))) {
    options.egress = TRY(about("network", read_egress(*rules)));
  }
  options.ttl = TRY(body.seconds("ttl_seconds"));
  options.never_expires = body.is_null("ttl_seconds");
  options.on_expiry = TRY(body.choice<catalog::OnExpiry>("on_expiry"));
  options.labels = TRY(read_labels(body, "labels"));
  return options;
}

/// Waits for the bake that a create needs, and streams its steps. A hang-up does not end the bake.
Result<Response> follow_bake(const Call& call, service::CreateRequest request) {
  static Tasks followers(1024);
  const auto log = std::make_shared<BuildExchange>();
  request.progress = log->progress();
  request.bake_deadline = Deadline::never();
  const bool started = followers.start([&create = call.create, request, log] {
    const Result<void> baked = create.prepare(request);
    log->finish(baked ? std::string() : error_line(baked.error()));
  });
  if (!started) return fail(Fault::busy, "too many callers wait for bakes; try again");
  return line_stream(log->source());
}

Result<Response> create_sandbox(const Call& call) {
  const Fields body =
      TRY(call.body({"template", "snapshot", "identity", "env", "labels", "ttl_seconds",
                     "on_expiry", "cpus", "memory_mib", "disk_mib", "secrets", "allow_secrets",
                     "allow_uncovered", "network", "cold", "volumes", "credentials", "name"}));
  service::CreateRequest request{.tenant = call.caller.tenant};
  const std::optional<std::string> name = TRY(body.text("template"));
  const std::optional<std::string> snapshot = TRY(body.text("snapshot"));
  if (name.has_value() == snapshot.has_value())
    return fail(Fault::invalid, "give either template or snapshot");
  request.template_name = name.value_or("");
  request.name = TRY(body.text("name"));
  request.by_owner = call.caller.rank == Rank::owner;
  if (snapshot) start_from(TRY(visible_snapshot(call, *snapshot)), request);
  TRY(read_size(body, "cpus", "memory_mib", request));
  request.wait_for_bake = !TRY(call.flag("only_if_baked"));
  request.options = TRY(read_sandbox_options(call, body));
  request.options.disk_size = TRY(read_disk_size(call, body));
  request.cold = TRY(read_cold(body));
  request.mounts = TRY(read_mounts(body, "volumes", {"name", "host_folder", "path", "read_only"}));
  TRY(read_idempotency_key(call, body, request));
  if (auto elsewhere = TRY(redirect_create(call, request))) return *std::move(elsewhere);
  const bool bake_only = TRY(call.flag("bake_only"));
  // The steps quote the commands of templates, and the host's mirrors.
  if (TRY(call.flag("progress")) && bake_only && call.caller.rank == Rank::owner)
    return follow_bake(call, std::move(request));
  if (bake_only) return call.create.prepare(request).map([] { return Response(); });
  return switch_response(call, call.create(request), 201);
}

Result<catalog::SandboxFilter> read_filter(const Call& call) {
  catalog::SandboxFilter filter{.tenant = call.caller.scope(),
                                .template_name = call.query("template")};
  if (const auto state = call.query("state"))
    filter.state = TRY(about("state", parse_choice<catalog::State>(*state)));
  for (const auto& [name, label] : call.request.query) {
    if (name != "label") continue;
    const std::size_t equals = label.find('=');
    if (equals == std::string::npos || filter.labels.size() == service::kMostLabels) {
      return fail(Fault::invalid, "label must be NAME=VALUE, at most {} times",
                  service::kMostLabels);
    }
    filter.labels.push_back({label.substr(0, equals), label.substr(equals + 1)});
  }
  filter.after = TRY(read_page_mark(call, "after"));
  filter.limit = static_cast<std::int64_t>(TRY(call.number("limit", 1, 1000)).value_or(100));
  return filter;
}

Result<Response> list_sandboxes(const Call& call) {
  const auto [page, next] = TRY(list_page(call, TRY(read_filter(call))));
  Json json = {{"items", Json::array()}, {"next", next ? Json(*next) : Json()}};
  for (const catalog::SandboxRecord& sandbox : page)
    json["items"].push_back(sandbox_json(call, sandbox));
  return json_response(json);
}

Result<Response> inspect_sandbox(const Call& call) {
  return sandbox_response(call, call.sandbox());
}

Result<Response> remove_sandbox(const Call& call) {
  TRY(call.remove(TRY(call.sandbox()).id));
  return Response();
}

Result<Response> read_console(const Call& call) {
  return Response{
      200,
      {{"Content-Type", "text/plain; charset=utf-8"}, {"X-Content-Type-Options", "nosniff"}},
      printable(call.instances.console(TRY(call.sandbox()).id))};
}

Result<Response> set_ttl(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  const Fields body = TRY(call.body({"ttl_seconds", "on_expiry"}));
  const std::optional<Milliseconds> ttl = TRY(body.seconds("ttl_seconds"));
  if (!ttl && !body.is_null("ttl_seconds"))
    return fail(Fault::invalid, "give ttl_seconds, or null for no limit");
  return sandbox_response(
      call, call.reconfigure.set_ttl(id, ttl, TRY(body.choice<catalog::OnExpiry>("on_expiry"))));
}

Result<Response> set_network(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  const net::Egress egress = TRY(read_egress(TRY(call.body(kEgressFields))));
  return sandbox_response(call, call.reconfigure.change_egress(id, egress));
}

Result<std::vector<service::ChildOptions>> read_children(const Fields& body) {
  std::vector<service::ChildOptions> children;
  const Json* const given = body.find("children");
  if (given == nullptr) return children;
  if (!given->is_array() || given->empty() || given->size() > service::kLargestFork) {
    return fail(Fault::invalid, "children must be a list of from 1 to {} objects",
                service::kLargestFork);
  }
  for (const Json& entry : *given) {
    const Fields fields = TRY(Fields::from(entry, "a child", {"secrets", "credentials"}));
    service::ChildOptions& child = children.emplace_back();
    child.secrets = TRY(read_secrets(fields));
    child.grants = TRY(read_grants(fields));
  }
  return children;
}

Result<Response> fork_sandbox(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  const Fields body = TRY(call.body({"count", "identity", "env", "labels", "ttl_seconds",
                                     "on_expiry", "secrets", "allow_secrets", "allow_uncovered",
                                     "children", "network", "credentials", "inherit_credentials"}));
  const auto own = TRY(read_children(body));
  const std::int64_t count = TRY(body.number("count", 1, service::kLargestFork))
                                 .value_or(std::max<std::int64_t>(std::ssize(own), 1));
  if (!own.empty() && std::ssize(own) != count) {
    return fail(Fault::invalid, "count is {}, but children has {} entries", count, own.size());
  }
  const std::vector<catalog::SandboxRecord> children =
      TRY(call.fork(id, count, TRY(read_sandbox_options(call, body)), own));
  Json json;
  for (const catalog::SandboxRecord& child : children)
    json["items"].push_back(TRY(full_sandbox_json(call, child)));
  const auto& uncovered = children.front().details.renewal.uncovered;
  return json_response(with_warnings(std::move(json), snapshots::warnings_of(uncovered)), 201);
}

Result<Response> park_sandbox(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  const bool cold = TRY(read_cold(TRY(call.body({"cold"}))));
  return switch_response(call, call.park(id, {}, cold));
}

Result<Response> resume_sandbox(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  TRY(wanted_node(call, call.request));
  const Fields body = TRY(call.body({"secrets", "cold", "disk_mib"}));
  return switch_response(call, call.resume(id, TRY(read_switch_options(call, body))));
}

Result<Response> checkpoint_sandbox(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  const Fields body =
      TRY(call.body({"max_live", "max_restores", "copyable", "ttl_seconds", "cold"}));
  catalog::Policy policy;
  if (!body.is_null("max_live"))
    policy.max_live = TRY(body.number("max_live", 1, 1'000'000'000)).value_or(1);
  policy.max_restores = TRY(body.number("max_restores", 1, 1'000'000'000));
  policy.copyable = TRY(body.flag("copyable")).value_or(true);
  std::optional<Milliseconds> ttl = TRY(body.seconds("ttl_seconds"));
  if (!ttl && !body.is_null("ttl_seconds")) ttl = call.config.checkpoint_ttl;
  const bool cold = TRY(read_cold(body));
  const catalog::SnapshotRecord mark =
      TRY(call.checkpoint(id, {.policy = policy, .ttl = ttl, .cold = cold}));
  return json_response(with_warnings(TRY(snapshot_json(call, mark)), warnings_of(mark)), 201);
}

Result<Response> roll_back_sandbox(const Call& call) {
  const SandboxId id = TRY(call.sandbox()).id;
  if (const auto node = TRY(wanted_node(call, call.request));
      node && node->fence != call.node_role.lease)
    return fail(Fault::conflict, "sandbox {} runs, so it is rolled back on its own node", id);
  const Fields body = TRY(call.body({"snapshot", "secrets", "cold", "disk_mib"}));
  const std::optional<std::string> snapshot = TRY(body.text("snapshot"));
  if (!snapshot) return fail(Fault::invalid, "give the snapshot to roll back to");
  return switch_response(call, call.rollback(id, TRY(visible_snapshot(call, *snapshot)).id(),
                                             TRY(read_switch_options(call, body))));
}

}  // namespace

Routes kSandboxRoutes = {
    {"POST", "/sandboxes", Rank::tenant, create_sandbox, "node only_if_baked bake_only progress",
     Route::Body::json},
    {"GET", "/sandboxes", Rank::tenant, list_sandboxes, "state template label limit after"},
    {"GET", "/sandboxes/{id}", Rank::sandbox, inspect_sandbox},
    {"DELETE", "/sandboxes/{id}", Rank::tenant, remove_sandbox},
    {"GET", "/sandboxes/{id}/logs", Rank::sandbox, read_console},
    {"POST", "/sandboxes/{id}/ttl", Rank::tenant, set_ttl, "", Route::Body::json},
    {"PUT", "/sandboxes/{id}/network", Rank::tenant, set_network, "", Route::Body::json},
    {"POST", "/sandboxes/{id}/fork", Rank::tenant, fork_sandbox, "", Route::Body::json},
    {"POST", "/sandboxes/{id}/park", Rank::tenant, park_sandbox, "", Route::Body::json},
    {"POST", "/sandboxes/{id}/resume", Rank::tenant, resume_sandbox, "node", Route::Body::json},
    {"POST", "/sandboxes/{id}/checkpoint", Rank::tenant, checkpoint_sandbox, "", Route::Body::json},
    {"POST", "/sandboxes/{id}/rollback", Rank::tenant, roll_back_sandbox, "node",
     Route::Body::json},
};

}  // namespace unclone::api::v1
