#include "service/operations/credentials.h"

#include <algorithm>

namespace unclone::service {

using catalog::CredentialRecord;
using Expecting = CredentialChange::Expecting;

Result<void> CredentialOperations::announce(const std::string& tenant, std::string what) const {
  cache.forget();
  events.publish({"credential", tenant, {}, {}, true, std::move(what)});
  // By then no node goes by what it read before.
  return node_role.in_fleet() ? back_off(CredentialCache::kTrustedInFleet) : Result<void>();
}

Result<CredentialRecord> CredentialOperations::set(const std::string& tenant,
                                                   const std::string& name,
                                                   const CredentialChange& change) const {
  CredentialRecord record;
  TRY(database.transact([&]() -> Result<void> {
    const std::optional<CredentialRecord> old = TRY(if_found(find(tenant, name)));
    if (old && change.expecting == Expecting::absent)
      return fail(Fault::conflict, "there is already a credential '{}'", name);
    if (!old && change.expecting == Expecting::present)
      return catalog::CredentialId{name}.missing();
    if (!old && !change.binding)
      return fail(Fault::invalid, "'{}' is a new credential, so give the hosts that it is for",
                  name);
    if (!old && TRY(list(tenant)).size() >= kMostCredentials)
      return fail(Fault::over_quota, "a tenant has at most {} credentials", kMostCredentials);
    // Its sandboxes' own values were given for the old hosts, and a limit must not lapse unnoticed.
    if (old && change.binding && *change.binding != old->details.binding) {
      return fail(Fault::conflict,
                  "the credential '{}' exists with other hosts or limits; give the value alone to "
                  "keep them, or first remove the credential",
                  old->name);
    }
    record = old.value_or(
        CredentialRecord{catalog::CredentialId::random(), tenant, name, wall_clock_ms()});
    catalog::CredentialDetails& details = record.details;
    details = {change.binding.value_or(details.binding),
               TRY(store.seal(record.id.text, change.value)), details.version + 1, wall_clock_ms(),
               change.labels.value_or(details.labels)};
    return catalog::put_credential(database, record);
  }));
  TRY(announce(tenant, fmt::format("{}: set, version {}", name, record.details.version)));
  return record;
}

Result<void> CredentialOperations::remove(const CredentialRecord& credential) const {
  TRY(catalog::remove_credential(database, credential.id));
  return announce(credential.tenant, credential.name + ": removed");
}

Result<void> CredentialOperations::amend(
    const SandboxId& id, std::string what,
    const std::function<Result<void>(SandboxRecord&, Vault&)>& change) const {
  const LockedSandbox locked =
      TRY(sandbox_locks.lock(id, {State::running, State::parked, State::lost}));
  // A budget counts from the uses so far.
  TRY(cache.write_counts());
  const SandboxRecord changed =
      TRY(catalog::amend_sandbox(database, id, [&](SandboxRecord& record) -> Result<void> {
        Vault vault = TRY(Vault::open(store, record));
        TRY(change(record, vault));
        return vault.seal_into(store, record);
      }));
  cache.forget();
  events.publish({"credential", changed.tenant, id, {}, true, std::move(what)});
  if (!locked.instance) return {};
  return about("it is on record, but the sandbox has not taken all of it; try again",
               grants.apply(changed, locked.instance->guest()));
}

Result<void> CredentialOperations::grant(const SandboxId& id, const GrantRequest& request) const {
  return amend(
      id, request.name + ": granted", [&](SandboxRecord& sandbox, Vault& vault) -> Result<void> {
        return catalog::add_uses(database, id, TRY(grants.add(sandbox, vault, request)), {});
      });
}

Result<void> CredentialOperations::revoke(const SandboxId& id, const std::string& name) const {
  return amend(id, name + ": revoked", [&](SandboxRecord& sandbox, Vault& vault) -> Result<void> {
    const catalog::CredentialId credential = TRY(find(sandbox.tenant, name)).id;
    const auto is_for_it = [&](const auto& entry) { return entry.credential == credential; };
    std::erase_if(vault.own_values, is_for_it);
    if (std::erase_if(sandbox.details.grants, is_for_it) > 0) return {};
    return fail(Fault::not_found, "the sandbox has no credential '{}'", name);
  });
}

Result<std::vector<CredentialUse>> CredentialOperations::uses_by(
    const SandboxRecord& sandbox) const {
  TRY(cache.write_counts());
  std::vector<CredentialUse> all;
  const std::vector<catalog::Grant>& granted = sandbox.details.grants;
  for (const auto& [id, uses] : TRY(catalog::get_uses(database, sandbox.id))) {
    const std::optional<CredentialRecord> credential =
        TRY(if_found(catalog::get_credential(database, id)));
    const auto grant = std::ranges::find(granted, id, &catalog::Grant::credential);
    if (credential)
      all.push_back(
          {credential->name, grant == granted.end() ? std::nullopt : std::optional(*grant), uses});
  }
  std::ranges::sort(all, {}, &CredentialUse::name);
  return all;
}

Result<OwnRules> CredentialOperations::own_rules_of(const SandboxRecord& sandbox) const {
  return TRY(Vault::open(store, sandbox)).own_rules;
}

Result<void> CredentialOperations::set_own_rules(const SandboxId& id, const OwnRules& rules) const {
  if (rules.empty() && TRY(own_rules_of(TRY(catalog::get_sandbox(database, id)))).empty())
    return {};
  return amend(id, fmt::format("rules for the headers of {} hosts", rules.headers.size()),
               [&](SandboxRecord& /*sandbox*/, Vault& vault) {
                 vault.own_rules = rules;
                 return Result<void>();
               });
}

}  // namespace unclone::service
