#include "service/birth.h"

#include "base/parallel.h"
#include "base/text.h"
#include "catalog/places.h"
#include "sandbox/secret_search.h"
#include "service/ending.h"

namespace unclone::service {
namespace {

void note_carried(SandboxRecord& record, std::span<const sandbox::IssuedValue> values) {
  std::vector<std::string>& names = record.details.secrets.carried;
  for (const sandbox::IssuedValue& value : values) {
    if (std::ranges::count(names, value.name) == 0) names.push_back(value.name);
  }
}

}  // namespace

SandboxRecord plan_sandbox(const SandboxRecord& like, const SnapshotRecord& snapshot,
                           const Wishes& wishes) {
  SandboxRecord record{.id = SandboxId::random(),
                       .tenant = like.tenant,
                       .template_name = snapshot.template_name,
                       .snapshot = snapshot.id(),
                       .created = wall_clock_ms(),
                       .expires = like.expires};
  if (wishes.never_expires) record.expires.reset();
  if (wishes.ttl) record.expires = record.created + wishes.ttl->count();
  catalog::SandboxDetails& details = record.details;
  details.labels = wishes.labels;
  for (const catalog::Label& label : like.details.labels) {
    if (std::ranges::count(wishes.labels, label.name, &catalog::Label::name) == 0)
      details.labels.push_back(label);
  }
  details.identity = wishes.identity;
  details.on_expiry = wishes.on_expiry.value_or(like.details.on_expiry);
  details.disk_used = snapshot.manifest.disk_used;
  details.size = snapshot.manifest.blueprint.size;
  details.forked_from = like.id;
  details.ports = wishes.ports;
  details.other_ports = wishes.other_ports;
  if (wishes.lease) details.lease_ms = wishes.lease->count();
  details.egress =
      wishes.egress.value_or(snapshot.manifest.blueprint.egress.value_or(like.details.egress));
  return record;
}

Result<void> check_secrets(const sandbox::Snapshot& origin, const Wishes& wishes,
                           const Vault* parent,
                           std::span<const std::vector<SecretWish>> own_secrets) {
  if (origin.manifest.secrets.empty() || wishes.allow_secrets) return {};
  for (std::size_t copy = 0; copy < std::max<std::size_t>(own_secrets.size(), 1); ++copy) {
    Vault vault;
    TRY(vault.grant(wishes.secrets, parent));
    if (!own_secrets.empty()) TRY(vault.grant(own_secrets[copy], parent));
    if (const auto strays = vault.strays_in(origin); !strays.empty()) {
      return fail(Fault::refused,
                  "every copy would hold a secret; end what holds it, or give --allow-secrets "
                  "(allow_secrets):{}",
                  sandbox::describe(strays));
    }
  }
  return {};
}

Result<void> plan_secrets(Service& service, SandboxRecord& planned, const Wishes& wishes,
                          const Vault* parent, std::span<const SecretWish> own) {
  Vault vault;
  TRY(vault.grant(wishes.secrets, parent));
  TRY(vault.grant(own, parent));
  if (!vault.current.empty() && planned.details.identity == catalog::IdentityMode::identical) {
    return fail(Fault::invalid, "an identical clone takes no secrets");
  }
  for (const std::string& entry : wishes.environment) vault.variables.emplace_back(entry);
  vault.keys = TRY(sandbox::keys_in(wishes.environment, sandbox::GivenAs::variable));
  note_carried(planned, vault.keys);
  return vault.seal_into(service, planned);
}

Result<void> inherit_secrets(Service& service, SandboxRecord& planned,
                             const sandbox::Snapshot& origin) {
  Vault vault = TRY(Vault::open(service, planned));
  vault.inherit(origin);
  note_carried(planned, origin.held_secrets);
  return vault.seal_into(service, planned);
}

Result<void> reserve(Service& service, std::span<const SandboxRecord> planned) {
  catalog::Database& database = service.database();
  const SandboxRecord& first = planned.front();
  if (first.details.labels.size() > kMostLabels)
    return fail(Fault::invalid, "a sandbox has at most {} labels", kMostLabels);
  return database.transact([&]() -> Result<void> {
    TRY(check_quota(service, first.tenant, std::ssize(planned),
                    planned.size() * first.details.size.memory,
                    planned.size() * first.details.disk_used));
    TRY(catalog::get_snapshot(database, first.snapshot));
    for (const SandboxRecord& record : planned) {
      TRY(catalog::add_sandbox(database, record));
      TRY(catalog::take_place(database, record.snapshot, record.id));
    }
    return {};
  });
}

Result<std::vector<SandboxRecord>> bring_to_life(
    Service& service, std::span<const SandboxRecord> planned,
    const std::function<Result<Clone>(const SandboxRecord&)>& start) {
  catalog::Database& database = service.database();
  std::vector<Clone> clones(planned.size());
  std::vector<SandboxRecord> born;
  const auto steps = [&]() -> Result<void> {
    TRY(in_parallel(planned.size(), service.gate.width(), [&](std::size_t at) -> Result<void> {
      clones[at] = TRY(start(planned[at]));
      return clones[at].started;
    }));
    return database.transact([&]() -> Result<void> {
      born.clear();
      for (const Clone& clone : clones) {
        born.push_back(TRY(catalog::amend_sandbox(database, clone.id, [&](SandboxRecord& record) {
          return note_born(service, record, clone);
        })));
        // Inside the transaction, so that nobody sees a running sandbox without its VM.
        service.roster.replace(clone.id, clone.resident);
      }
      return {};
    });
  };
  Result<void> outcome = steps();
  if (outcome) return born;

  // The VMs go before their places do. One whose workload ran has used up its restore.
  for (const SandboxRecord& record : planned) service.roster.forget(record.id);
  for (std::size_t at = 0; at < planned.size(); ++at) {
    if (clones[at].resident) clones[at].resident->stop(outcome.error());
    if (!clones[at].resident) best_effort(catalog::uncount_restore(database, planned[at].snapshot));
    discard_unborn(service, planned[at].id);
  }
  service.sweep_due = true;
  return Failure(std::move(outcome).error());
}

Result<Clone> start_newborn(Service& service, const SandboxRecord& planned,
                            const sandbox::Snapshot& snapshot, const Wishes& wishes,
                            std::string_view purpose) {
  std::vector<std::string> strays;
  if (!snapshot.manifest.secrets.empty()) {
    for (const catalog::SecretHit& hit : TRY(Vault::open(service, planned)).strays_in(snapshot))
      strays.push_back(hit.name);
  }
  if (!strays.empty()) {
    service.events.publish({"policy", planned.tenant, planned.id, planned.snapshot, true,
                            "allowed by override, with the secrets " + join(strays, ", ")});
  }
  return start_clone(service, planned, snapshot, TRY(admit(service, planned)),
                     {.novelty = wishes.identity == catalog::IdentityMode::fresh
                                     ? sandbox::Novelty::fresh(planned.id)
                                     : sandbox::Novelty::replay(planned.id),
                      .identical = wishes.identity == catalog::IdentityMode::identical,
                      .environment = wishes.environment},
                     purpose);
}

Result<void> note_born(Service& service, SandboxRecord& record, const Clone& clone) {
  if (record.expires) *record.expires += wall_clock_ms() - record.created;
  return note_running(service, record, clone.resident->guest(), clone.renewal);
}

}  // namespace unclone::service
