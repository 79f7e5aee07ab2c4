#include "api/e2b/views.h"

#include "api/e2b/network.h"
#include "api/e2b/own_rules.h"

namespace unclone::api::e2b {
namespace {

/// E2B's API has no word for a sandbox without a timeout.
constexpr std::string_view kNeverEnds = "9999-01-01T00:00:00Z";

Json identity_json(const SandboxRecord& sandbox) {
  return {{"sandboxID", dashed(sandbox.id)},
          {"templateID", sandbox.template_name},
          {"alias", sandbox.template_name},
          {"clientID", "unclone"},
          {"envdVersion", kReportedEnvd},
          {"cpuCount", sandbox.details.size.cpus},
          {"memoryMB", sandbox.details.size.memory / kMiB}};
}

}  // namespace

Json connection_json(const Call& call, const SandboxRecord& sandbox) {
  Json json = identity_json(sandbox);
  json["domain"] = call.proxy.domain();
  json["envdAccessToken"] = access_token(call.access, sandbox.id, call.caller.issuer);
  // Even if its ports are public, as the code interpreter's is not.
  json["trafficAccessToken"] = traffic_token(call.access, sandbox.id, call.caller.issuer);
  return json;
}

Json summary_json(const SandboxRecord& sandbox) {
  Json json = identity_json(sandbox);
  json["state"] = sandbox.state == State::parked ? "paused" : "running";
  json["startedAt"] = format_time(sandbox.created);
  json["endAt"] = sandbox.expires ? format_time(*sandbox.expires) : std::string(kNeverEnds);
  json["diskSizeMB"] = sandbox.details.disk / kMiB;
  json["pausedRetentionSeconds"] = nullptr;
  json["expiresAt"] = nullptr;
  Json& mounts = json["volumeMounts"] = Json::array();
  for (const catalog::Mount& mount : sandbox.details.mounts) {
    if (!mount.is_host_folder()) mounts.push_back({{"name", mount.source}, {"path", mount.path}});
  }
  Json& metadata = json["metadata"] = Json::object();
  for (const catalog::Label& label : sandbox.details.labels) metadata[label.name] = label.value;
  return json;
}

Json details_json(const Call& call, const SandboxRecord& sandbox) {
  const catalog::SandboxDetails& details = sandbox.details;
  Json json = summary_json(sandbox);
  json["domain"] = call.proxy.domain();
  json["envdAccessToken"] = access_token(call.access, sandbox.id, call.caller.issuer);
  json["allowInternetAccess"] = details.egress.open;
  json["network"] = rules_json(details.egress);
  show_own_rules(call.credentials.own_rules_of(sandbox).value_or(service::OwnRules()),
                 json["network"]);
  json["network"]["allowPublicTraffic"] = details.other_ports.is_public;
  if (!details.host_mask.empty()) json["network"]["maskRequestHost"] = details.host_mask;
  json["lifecycle"] = {
      {"onTimeout", details.on_expiry == catalog::OnExpiry::remove ? "kill" : "pause"},
      {"autoResume", details.other_ports.wakes}};
  if (sandbox.state == State::parked) json["pauseMode"] = details.cold ? "filesystem" : "full";
  return json;
}

}  // namespace unclone::api::e2b
