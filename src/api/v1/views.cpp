#include "api/v1/views.h"

#include <sys/stat.h>

#include <set>

#include "api/v1/network.h"
#include "catalog/templates.h"
#include "snapshots/coverage.h"

namespace unclone::api::v1 {
namespace {

using catalog::SandboxRecord;
using catalog::SnapshotRecord;

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json number_or_null(std::optional<std::int64_t> number) {
  return number ? Json(*number) : Json();
}

Json uncovered_json(std::span<const wire::Uncovered> processes) {
  Json list = Json::array();
  for (const wire::Uncovered& process : processes) {
    list.push_back({{"pid", process.pid},
                    {"program", process.program},
                    {"reason", snapshots::reason_for(process)},
                    {"advice", snapshots::advice_for(process)},
                    {"cryptographic", process.is_cryptographic}});
  }
  return list;
}

Json mounts_json(const Call& call, std::span<const catalog::Mount> mounts) {
  Json list = Json::array();
  for (const catalog::Mount& mount : mounts) {
    Json& entry = list.emplace_back(Json{{"path", mount.path}, {"read_only", mount.read_only}});
    if (!mount.is_host_folder()) entry["name"] = mount.source;
    if (mount.is_host_folder() && call.caller.rank == Rank::owner)
      entry["host_folder"] = mount.source;
  }
  return list;
}

Json ancestor_json(const catalog::Ancestor& snapshot) {
  return {{"id", snapshot.id.text},
          {"kind", name_of(snapshot.occasion)},
          {"source", text_or_null(snapshot.source.text)}};
}

catalog::Space space_of(const Call& call, const SandboxRecord& sandbox,
                        service::Instance* instance) {
  if (instance == nullptr)
    return call.queries.space(sandbox).value_or(catalog::Space{sandbox.details.disk_used});
  const disk::Usage disk = instance->disk_usage();
  return {disk.used - std::min(disk.used, disk.shared), disk.shared};
}

Result<std::set<std::string>> public_builds(const Call& call) {
  std::set<std::string> builds;
  for (const catalog::Template& built : TRY(call.queries.builds())) {
    if (built.content.recipe.is_public) builds.insert(built.build);
  }
  return builds;
}

bool is_visible(const Call& call, const SnapshotRecord& snapshot,
                const std::set<std::string>& open) {
  if (call.caller.sees(snapshot.tenant)) return true;
  return open.contains(snapshot.build) && snapshot.manifest.is_shared_bake &&
         !call.config.host.bake_per_tenant;
}

}  // namespace

Json sandbox_json(const Call& call, const SandboxRecord& sandbox) {
  const catalog::SandboxDetails& details = sandbox.details;
  const catalog::RenewalRecord& renewal = details.renewal;
  Json labels = Json::object();
  for (const catalog::Label& label : details.labels) labels[label.name] = label.value;
  const std::shared_ptr<service::Instance> instance = call.instances.find(sandbox.id);
  const std::string held = instance ? instance->brake.reason() : "";
  const catalog::Space space = space_of(call, sandbox, instance.get());
  return {{"id", sandbox.id.text},
          {"name", text_or_null(sandbox.name.value_or(""))},
          {"state", name_of(sandbox.state)},
          {"reason", text_or_null(held.empty() ? details.reason : held)},
          {"held", !held.empty()},
          {"cold", details.cold},
          {"node", call.caller.rank == Rank::owner && sandbox.state == catalog::State::running
                       ? text_or_null(details.node)
                       : Json()},
          {"tenant", sandbox.tenant},
          {"template", sandbox.template_name},
          {"snapshot", sandbox.snapshot.text},
          {"forked_from", text_or_null(details.forked_from.text)},
          {"identity", name_of(details.identity)},
          {"cpus", details.size.cpus},
          {"memory_mib", details.size.memory / kMiB},
          {"disk_mib", details.disk / kMiB},
          {"private_memory_bytes", instance ? instance->measured() : 0},
          {"disk_bytes", space.alone + space.shared},
          {"alone_bytes", space.alone},
          {"shared_bytes", space.shared},
          {"labels", labels},
          {"network", egress_json(details.egress)},
          {"volumes", mounts_json(call, details.mounts)},
          {"secrets", details.secrets.names},
          {"carried_secrets", details.secrets.carried},
          {"created_at", format_time(sandbox.created)},
          {"expires_at", sandbox.expires ? Json(format_time(*sandbox.expires)) : Json()},
          {"on_expiry", name_of(details.on_expiry)},
          {"degraded", !renewal.failure.empty()},
          {"uncovered", uncovered_json(renewal.uncovered)},
          {"renewal",
           {{"time", format_time(renewal.time)},
            {"generation", renewal.generation},
            {"steps", renewal.steps},
            {"took_ms", renewal.took_ms},
            {"failure", text_or_null(renewal.failure)}}}};
}

Result<Json> full_sandbox_json(const Call& call, const SandboxRecord& sandbox) {
  constexpr std::int64_t kMostAncestors = 256;
  if (const auto instance = call.instances.find(sandbox.id)) instance->measure();
  Json json = sandbox_json(call, sandbox);
  json["access_token"] = access_token(call.access, sandbox.id, call.caller.issuer);
  const std::optional<SnapshotId> mark = sandbox.state == catalog::State::lost
                                             ? TRY(call.queries.last_checkpoint(sandbox.id))
                                             : std::nullopt;
  json["last_checkpoint"] = mark ? Json(mark->text) : Json();
  Json& lineage = json["lineage"] = Json::array();
  for (const catalog::Ancestor& ancestor :
       TRY(call.queries.lineage(sandbox.snapshot, kMostAncestors)))
    lineage.push_back(ancestor_json(ancestor));
  return json;
}

Result<Json> snapshot_json(const Call& call, const SnapshotRecord& snapshot) {
  const catalog::Policy& policy = snapshot.policy;
  // Of a public template's descendants, a tenant sees only its own.
  const std::vector<std::string> holders =
      TRY(call.queries.descendants(snapshot.id(), call.caller.scope()));
  const bool shared =
      snapshot.occasion == catalog::Occasion::bake && call.caller.rank != Rank::owner;
  Json secrets = Json::array();
  for (const catalog::SecretHit& hit : snapshot.manifest.secrets) {
    secrets.push_back({{"name", hit.name}, {"place", hit.place}, {"is_variable", hit.is_variable}});
  }
  const catalog::Space space = TRY(call.queries.space(snapshot));
  Json json = ancestor_json({snapshot.id(), snapshot.occasion, snapshot.source});
  json.update({{"parent", text_or_null(snapshot.parent.text)},
               {"tenant", snapshot.tenant},
               {"template", snapshot.template_name},
               {"cpus", snapshot.manifest.blueprint.size.cpus},
               {"memory_mib", snapshot.manifest.blueprint.size.memory / kMiB},
               {"created_at", format_time(snapshot.created)},
               {"expires_at", snapshot.expires ? Json(format_time(*snapshot.expires)) : Json()},
               {"captured_on",
                {{"vmm", snapshot.manifest.vmm},
                 {"processor", snapshot.manifest.processor},
                 {"kernel", snapshot.manifest.blueprint.kernel}}},
               {"problem", text_or_null(snapshot.problem)},
               {"stored", snapshot.stored},
               {"alone_bytes", space.alone},
               {"shared_bytes", space.shared},
               {"cold", snapshot.manifest.cold},
               {"flushed", snapshot.manifest.flushed},
               {"secrets", secrets},
               {"uncovered", uncovered_json(snapshot.manifest.uncovered)},
               {"policy",
                {{"max_live", number_or_null(policy.max_live)},
                 {"max_restores", number_or_null(policy.max_restores)},
                 {"copyable", policy.copyable}}},
               {"restores", shared ? Json() : Json(snapshot.restores)},
               {"descendants", holders}});
  return json;
}

std::string_view type_of(std::uint32_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "directory";
  return S_ISLNK(mode) ? "link" : "other";
}

std::vector<std::string> warnings_of(const SandboxRecord& sandbox) {
  const catalog::SandboxDetails& details = sandbox.details;
  if (details.cold && !details.reason.empty())
    return {fmt::format("sandbox {}: {}", sandbox.id, details.reason)};
  if (sandbox.state != catalog::State::running) return {};
  // The others were told at the capture, and would be told again in each clone of a template.
  return snapshots::warnings_of(snapshots::cryptographic_among(details.renewal.uncovered));
}

std::vector<std::string> warnings_of(const SnapshotRecord& checkpoint) {
  const catalog::Manifest& manifest = checkpoint.manifest;
  std::vector<std::string> warnings = snapshots::warnings_of(manifest.uncovered);
  if (manifest.cold && !manifest.flushed)
    warnings.emplace_back(
        "the guest could not flush its last writes, so the checkpoint may lack them");
  for (const catalog::SecretHit& hit : manifest.secrets) {
    if (hit.is_variable) continue;
    warnings.push_back(
        fmt::format("the secret '{}' is {}; a create from it needs --allow-secrets (allow_secrets)",
                    hit.name, hit.place));
  }
  return warnings;
}

Json with_warnings(Json answer, const std::vector<std::string>& warnings) {
  if (!warnings.empty()) answer["warnings"] = warnings;
  return answer;
}

Result<std::vector<SnapshotRecord>> visible_snapshots(const Call& call) {
  const std::set<std::string> open = TRY(public_builds(call));
  std::vector<SnapshotRecord> snapshots = TRY(call.queries.snapshots());
  std::erase_if(snapshots, [&](const SnapshotRecord& one) { return !is_visible(call, one, open); });
  return snapshots;
}

Result<SnapshotRecord> visible_snapshot(const Call& call, std::string_view id) {
  const std::set<std::string> open = TRY(public_builds(call));
  return call.queries.find_snapshot(
      id, [&](const SnapshotRecord& one) { return is_visible(call, one, open); });
}

Result<SnapshotRecord> stored_snapshot(const Call& call, std::string_view id) {
  SnapshotRecord snapshot = TRY(visible_snapshot(call, id));
  if (snapshot.stored) return snapshot;
  return fail(Fault::conflict, "snapshot {} is not stored; it is known only as an ancestor",
              snapshot.id());
}

}  // namespace unclone::api::v1
