// The routes of a sandbox's life. To E2B a parked sandbox is paused, and a time to live is a
// timeout.

#include "api/e2b/network.h"
#include "api/e2b/own_rules.h"
#include "api/e2b/views.h"
#include "api/node_choice.h"
#include "api/proxy/edits.h"
#include "api/v1/requests.h"
#include "api/v1/volumes.h"
#include "http/errors.h"

namespace unclone::api::e2b {
namespace {

constexpr Milliseconds kDefaultTimeout = 5min;
constexpr std::string_view kIdentityKey = "unclone.identity";
constexpr std::string_view kNoRetention =
    "deleting paused sandboxes after a time (pausedRetentionSeconds)";

Result<std::optional<Milliseconds>> read_timeout(const Fields& body) {
  constexpr std::int64_t kTenYears = 315'360'000;
  const std::optional<std::int64_t> seconds = TRY(body.number("timeout", 0, kTenYears));
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(*seconds);
}

constexpr std::string_view kUncoveredKey = "unclone.uncovered";

/// Metadata is the SDKs' one way to pass on options of ours.
Result<void> read_own_keys(std::span<const catalog::Label> metadata,
                           service::SandboxOptions& options) {
  for (const catalog::Label& label : metadata) {
    if (label.name == kIdentityKey)
      options.identity = TRY(about(kIdentityKey, parse_choice<catalog::IdentityMode>(label.value)));
    if (label.name == kUncoveredKey) options.allow_uncovered = label.value == "allow";
  }
  return {};
}

/// What creates and forks both take. `inherited` is the metadata of a fork's parent.
Result<service::SandboxOptions> read_sandbox_options(
    const Fields& body, std::span<const catalog::Label> inherited = {}) {
  service::SandboxOptions options;
  options.from_e2b = true;
  options.labels = TRY(v1::read_labels(body, "metadata"));
  constexpr std::array kOwnKeys = {kIdentityKey, kUncoveredKey};
  for (const catalog::Label& label : options.labels) {
    if (label.name.starts_with("unclone."))
      TRY(v1::check_known("metadata key", label.name, kOwnKeys));
    if (label.name == kUncoveredKey && label.value != "allow")
      return fail(Fault::invalid, "the one value of {} is allow", kUncoveredKey);
  }
  TRY(read_own_keys(inherited, options));
  TRY(read_own_keys(options.labels, options));
  options.ttl = TRY(read_timeout(body)).value_or(kDefaultTimeout);
  options.resume_ttl = std::max(*options.ttl, kDefaultTimeout);
  return options;
}

Result<void> read_lifecycle(const Fields& body, service::SandboxOptions& options) {
  const bool keeps_memory = TRY(body.flag("autoPauseMemory")).value_or(true);
  if (body.find("pausedRetentionSeconds") != nullptr) return unsupported(kNoRetention);
  if (TRY(body.flag("autoPause")).value_or(false))
    options.on_expiry = keeps_memory ? catalog::OnExpiry::park : catalog::OnExpiry::park_cold;
  if (const auto resuming = TRY(body.object("autoResume", {"enabled"})))
    options.other_ports.wakes = TRY(resuming->flag("enabled")).value_or(false);
  return {};
}

/// Whoever reaches the code interpreter can run anything, so it is not public with the others.
void keep_interpreter_private(service::SandboxOptions& options) {
  constexpr std::uint16_t kPort = 49999;
  const auto place = std::ranges::lower_bound(options.ports, kPort, {}, &catalog::PortRule::port);
  if (options.other_ports.is_public && (place == options.ports.end() || place->port != kPort))
    options.ports.insert(place, {kPort, false, options.other_ports.wakes});
}

bool host_is_open(const Call& call) {
  return call.network.egress_or_default({}).open;
}

Result<void> read_network(const Call& call, const Fields& body, service::SandboxOptions& options) {
  std::optional<Fields> network = TRY(body.object(
      "network", {"allowPublicTraffic", "exposeLocalhostPorts", "allowOut", "denyOut", "dnsServers",
                  "egressProxy", "maskRequestHost", "httpsPorts", "rules"}));
  if (!network) network = TRY(Fields::parse("", {}));
  TRY(refuse_fields(*network, {"httpsPorts"}));
  options.host_mask = TRY(network->text("maskRequestHost")).value_or("");
  if (!proxy::is_host_mask(options.host_mask))
    return fail(Fault::invalid, "maskRequestHost must be a host's name, with or without a port");
  TRY(refuse_false(*network, "exposeLocalhostPorts", "hiding servers that listen on loopback"));
  std::optional<bool> internet = TRY(body.flag("allow_internet_access"));
  // The SDKs that use the older route send true unasked, which must not undo the host's default.
  if (call.request.path.front() != "v2" && internet.value_or(false)) internet.reset();
  options.egress = TRY(read_rules(*network, internet, host_is_open(call)));
  if (service::OwnRules own = TRY(read_own_rules(call, *network)); !own.empty())
    options.grants.own_rules = std::move(own);
  options.other_ports.is_public = TRY(network->flag("allowPublicTraffic")).value_or(true);
  keep_interpreter_private(options);
  return {};
}

/// The SDKs ask for metrics after the fact, so those are kept from here on.
Json hand_out(const Call& call, const SandboxRecord& sandbox) {
  if (const auto instance = call.instances.find(sandbox.id)) instance->load().watch();
  return connection_json(call, sandbox);
}

Result<Response> create_sandbox(const Call& call) {
  const Fields body = TRY(
      call.body({"templateID", "timeout", "cpuCount", "memoryMB", "autoPause", "autoPauseMemory",
                 "autoResume", "pausedRetentionSeconds", "secure", "allow_internet_access",
                 "network", "metadata", "envVars", "mcp", "iam", "volumeMounts"}));
  TRY(refuse_fields(body, {"iam"}));
  TRY(refuse_false(body, "secure", "sandboxes that need no access token"));
  service::CreateRequest request{.tenant = call.caller.tenant,
                                 .options = TRY(read_sandbox_options(body))};
  request.options.environment = TRY(body.environment("envVars"));
  request.bake_deadline = 45s;  // The SDKs give up after 60 s, and the restore is still to come.
  request.mounts = TRY(v1::read_mounts(body, "volumeMounts", {"name", "path"}));
  TRY(read_lifecycle(body, request.options));
  TRY(read_network(call, body, request.options));
  TRY(v1::read_size(body, "cpuCount", "memoryMB", request));
  TRY(v1::read_idempotency_key(call, body, request));
  const std::string origin = TRY(body.text("templateID")).value_or("");
  if (origin.empty()) return fail(Fault::invalid, "give templateID");
  if (const auto snapshot = TRY(find_snapshot(call, origin))) {
    v1::start_from(*snapshot, request);
  } else {
    request.template_name = template_named(call, origin);
  }
  if (auto elsewhere = TRY(redirect_create(call, request))) return *std::move(elsewhere);
  return json_response(hand_out(call, TRY(call.create(request))), 201);
}

bool is_in_state(const Call& call, State state) {
  const Result<SandboxRecord> now = call.sandbox();
  return now && now->state == state;
}

Result<void> check_same_size(const Fields& body, const vmm::Size& size) {
  service::CreateRequest asked;
  TRY(v1::read_size(body, "cpuCount", "memoryMB", asked));
  if (vmm::Size{asked.cpus.value_or(size.cpus), asked.memory.value_or(size.memory)} == size)
    return {};
  return unsupported("changing a sandbox's cpuCount or memoryMB");
}

/// Resumes a paused sandbox, with a new timeout. That of a running one is never shortened.
Result<Response> connect_sandbox(const Call& call) {
  const Fields body = TRY(call.body({"timeout", "memory", "cpuCount", "memoryMB"}));
  const bool cold = !TRY(body.flag("memory")).value_or(true);
  // E2B's API cannot say that memory was lost, so only a caller who wants none finds a lost one.
  const SandboxRecord before = TRY(cold ? call.sandbox() : living_sandbox(call));
  TRY(check_same_size(body, before.details.size));
  const std::optional<Milliseconds> timeout = TRY(read_timeout(body));
  const auto set = [&](service::TtlChange change) {
    return call.reconfigure.change_running_ttl(before.id, timeout.value_or(kDefaultTimeout),
                                               change);
  };
  // This waits for a pause that is under way, so its answer is better than the record's.
  Result<SandboxRecord> sandbox = set(service::TtlChange::only_lengthen);
  if (sandbox) return json_response(hand_out(call, *sandbox));
  if (sandbox.error().fault != Fault::conflict) return Failure(sandbox.error());

  sandbox = call.resume(before.id, {.cold = cold});
  // Another caller may have been quicker.
  if (!sandbox && !is_in_state(call, State::running)) return Failure(sandbox.error());
  // One that /v1 made without a time to live gets none that was not asked for.
  const bool replaces = sandbox && (timeout || before.details.resume_ttl_ms);
  sandbox = set(replaces ? service::TtlChange::replace : service::TtlChange::only_lengthen);
  return json_response(hand_out(call, TRY(sandbox)), 201);
}

Result<Response> kill_sandbox(const Call& call) {
  TRY(call.remove(TRY(call.sandbox()).id));
  return Response();
}

Result<Response> set_timeout(const Call& call) {
  const SandboxId id = TRY(living_sandbox(call)).id;
  const std::optional<Milliseconds> timeout = TRY(read_timeout(TRY(call.body({"timeout"}))));
  if (!timeout) return fail(Fault::invalid, "give timeout");
  const Result<SandboxRecord> changed =
      call.reconfigure.change_running_ttl(id, *timeout, service::TtlChange::replace);
  if (changed) return Response();
  // To E2B only a running sandbox is there to have one.
  const Error& error = changed.error();
  return Failure({error.fault == Fault::conflict ? Fault::not_found : error.fault, error.message});
}

Result<Response> pause_sandbox(const Call& call) {
  const SandboxId id = TRY(living_sandbox(call)).id;
  const Fields body = TRY(call.body({"memory", "requireHealthyGuest"}));
  const bool cold = !TRY(body.flag("memory")).value_or(true);
  TRY(body.flag("requireHealthyGuest"));  // No guest is captured unless its agent answers.
  const Result<SandboxRecord> parked = call.park(id, {}, cold);
  if (parked) return Response();
  // The SDKs take every 409 to mean that it was paused already, and say nothing.
  const Error& error = parked.error();
  const bool misleads = http::form_of(error.fault).status == 409 && !call.park.adopt(id);
  return Failure({misleads ? Fault::internal : error.fault, error.message});
}

Result<Response> fork_sandbox(const Call& call) {
  const SandboxRecord parent = TRY(living_sandbox(call));
  const Fields body = TRY(call.body({"timeout", "count", "metadata"}));
  TRY(refuse_idempotency_key(call));
  service::SandboxOptions options = TRY(read_sandbox_options(body, parent.details.labels));
  // A port that was opened by itself was opened for the parent alone. One that was closed stays so.
  options.other_ports = parent.details.other_ports;
  options.host_mask = parent.details.host_mask;
  std::ranges::remove_copy_if(parent.details.ports, std::back_inserter(options.ports),
                              &catalog::PortRule::is_public);
  keep_interpreter_private(options);
  const std::int64_t count = TRY(body.number("count", 1, service::kLargestFork)).value_or(1);
  Json results = Json::array();
  for (const SandboxRecord& child : TRY(call.fork(parent.id, count, options)))
    results.push_back({{"sandbox", hand_out(call, child)}});
  return json_response(results, 201);
}

Result<Response> update_network(const Call& call) {
  const SandboxId id = TRY(living_sandbox(call)).id;
  const Fields body = TRY(call.body(
      {"allowOut", "denyOut", "dnsServers", "egressProxy", "rules", "allow_internet_access"}));
  const std::optional<net::Egress> rules =
      TRY(read_rules(body, TRY(body.flag("allow_internet_access")), host_is_open(call)));
  TRY(call.credentials.set_own_rules(id, TRY(read_own_rules(call, body))));
  TRY(call.reconfigure.change_egress(id, call.network.egress_or_default(rules)));
  return Response();
}

Result<Response> set_retention(const Call& call) {
  TRY(living_sandbox(call));
  const Fields body = TRY(call.body({"pausedRetentionSeconds"}));
  if (body.is_null("pausedRetentionSeconds")) return Response();
  return unsupported(kNoRetention);
}

constexpr Route::Body kJson = Route::Body::json;
}  // namespace

v1::Routes kLifecycleRoutes = {
    {"POST", "/sandboxes", Rank::tenant, create_sandbox, "", kJson},
    {"POST", "/v2/sandboxes", Rank::tenant, create_sandbox, "", kJson},
    {"POST", "/sandboxes/{id}/connect", Rank::tenant, connect_sandbox, "", kJson},
    {"POST", "/v2/sandboxes/{id}/connect", Rank::tenant, connect_sandbox, "", kJson},
    {"DELETE", "/sandboxes/{id}", Rank::tenant, kill_sandbox},
    {"POST", "/sandboxes/{id}/timeout", Rank::tenant, set_timeout, "", kJson},
    {"POST", "/sandboxes/{id}/pause", Rank::tenant, pause_sandbox, "", kJson},
    {"POST", "/sandboxes/{id}/fork", Rank::tenant, fork_sandbox, "", kJson},
    {"PUT", "/sandboxes/{id}/network", Rank::tenant, update_network, "", kJson},
    {"PUT", "/sandboxes/{id}/paused-retention", Rank::tenant, set_retention, "", kJson},
};

}  // namespace unclone::api::e2b
