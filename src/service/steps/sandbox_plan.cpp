#include "service/steps/sandbox_plan.h"

#include <algorithm>

#include "snapshots/coverage.h"
#include "snapshots/secret_hits.h"

namespace unclone::service {
namespace {

void note_carried(SandboxRecord& record, std::span<const snapshots::IssuedValue> values) {
  std::vector<std::string>& names = record.details.secrets.carried;
  for (const snapshots::IssuedValue& value : values) {
    if (std::ranges::count(names, value.name) == 0) names.push_back(value.name);
  }
}

}  // namespace

SandboxRecord plan_sandbox(const SandboxRecord& like, const SnapshotRecord& snapshot,
                           const SandboxOptions& options) {
  SandboxRecord record{.id = SandboxId::random(),
                       .tenant = like.tenant,
                       .template_name = snapshot.template_name,
                       .snapshot = snapshot.id(),
                       .created = wall_clock_ms(),
                       .expires = like.expires};
  if (options.never_expires) record.expires.reset();
  if (options.ttl) record.expires = record.created + options.ttl->count();
  catalog::SandboxDetails& details = record.details;
  details.labels = options.labels;
  for (const catalog::Label& label : like.details.labels) {
    if (std::ranges::count(options.labels, label.name, &catalog::Label::name) == 0)
      details.labels.push_back(label);
  }
  details.identity = options.identity;
  details.on_expiry = options.on_expiry.value_or(like.details.on_expiry);
  details.hold(holding_on_host(snapshot.manifest));
  details.size = snapshot.manifest.blueprint.size;
  details.forked_from = like.id;
  details.mounts = like.details.mounts;
  details.ports = options.ports;
  details.other_ports = options.other_ports;
  details.from_e2b = options.from_e2b;
  details.host_mask = options.host_mask;
  if (options.resume_ttl) details.resume_ttl_ms = options.resume_ttl->count();
  details.egress =
      options.egress.value_or(snapshot.manifest.blueprint.egress.value_or(like.details.egress));
  return record;
}

Result<void> check_secrets(const snapshots::Snapshot& origin, const SandboxOptions& options,
                           const Vault* parent, std::span<const ChildOptions> children) {
  if (origin.manifest.secrets.empty() || options.allow_secrets) return {};
  for (std::size_t copy = 0; copy < std::max<std::size_t>(children.size(), 1); ++copy) {
    Vault vault;
    TRY(vault.grant(options.secrets, parent));
    if (!children.empty()) TRY(vault.grant(children[copy].secrets, parent));
    if (const auto strays = vault.strays_in(origin); !strays.empty()) {
      return fail(Fault::refused,
                  "every copy would hold a secret; end what holds it, or give --allow-secrets "
                  "(allow_secrets):{}",
                  snapshots::describe(strays));
    }
  }
  return {};
}

Result<void> check_generators(const catalog::Manifest& origin, const SandboxOptions& options) {
  if (options.identity != catalog::IdentityMode::fresh || options.allow_uncovered) return {};
  return snapshots::check_keys_differ(
      origin,
      "give --allow-uncovered (allow_uncovered; for E2B, the metadata unclone.uncovered=allow)");
}

Result<void> plan_secrets(const store::Store& store, SandboxRecord& planned,
                          const SandboxOptions& options, const Vault* parent,
                          std::span<const SecretRequest> own) {
  Vault vault;
  TRY(vault.grant(options.secrets, parent));
  TRY(vault.grant(own, parent));
  if (!vault.current.empty() && planned.details.identity == catalog::IdentityMode::identical) {
    return fail(Fault::invalid, "an identical clone takes no secrets");
  }
  for (const std::string& entry : options.environment) vault.variables.emplace_back(entry);
  vault.keys = TRY(snapshots::keys_in(options.environment, snapshots::GivenAs::variable));
  note_carried(planned, vault.keys);
  return vault.seal_into(store, planned);
}

Result<void> inherit_secrets(const store::Store& store, SandboxRecord& planned,
                             const snapshots::Snapshot& origin) {
  Vault vault = TRY(Vault::open(store, planned));
  vault.inherit(origin);
  note_carried(planned, origin.held_secrets);
  return vault.seal_into(store, planned);
}

}  // namespace unclone::service
