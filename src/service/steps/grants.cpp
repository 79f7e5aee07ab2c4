#include "service/steps/grants.h"

#include <algorithm>

#include "base/process/environment.h"
#include "sandbox/renewal.h"
#include "vm/network.h"
#include "vm/trust.h"

namespace unclone::service {

Result<void> Grants::plan(SandboxRecord& planned, const GrantOptions& options,
                          const SandboxRecord* parent, std::span<const GrantRequest> own) const {
  if (parent == nullptr && !options.asks_for_any()) return {};
  Vault vault = TRY(Vault::open(store, planned));
  if (parent != nullptr) {
    Vault parents = TRY(Vault::open(store, *parent));
    vault.own_rules.proxy = std::move(parents.own_rules.proxy);
    if (options.inherits) {
      vault.own_rules.headers = std::move(parents.own_rules.headers);
      vault.own_values = std::move(parents.own_values);
      planned.details.grants = parent->details.grants;
    }
    // A child counts from 0, and may use what its parent has left.
    for (catalog::Grant& grant : planned.details.grants) {
      if (!grant.last_request) continue;
      const std::int64_t used =
          TRY(catalog::get_uses(database, parent->id))[grant.credential].requests;
      grant.last_request = std::max<std::int64_t>(*grant.last_request - used, 0);
    }
  }
  if (options.own_rules) vault.own_rules = *options.own_rules;
  for (const std::span<const GrantRequest> requests : {std::span(options.requests), own}) {
    for (const GrantRequest& request : requests) TRY(add(planned, vault, request));
  }
  return vault.seal_into(store, planned);
}

Result<catalog::CredentialId> Grants::add(SandboxRecord& sandbox, Vault& vault,
                                          const GrantRequest& request) const {
  const catalog::CredentialRecord credential =
      TRY(catalog::find_credential(database, sandbox.tenant, request.name));
  const catalog::CredentialId& id = credential.id;
  if (credential.details.binding.hosts.empty())
    return fail(Fault::invalid, "{} is bound to no host, so only E2B's rules can name it",
                request.name);
  std::vector<catalog::Grant> kept;
  catalog::Grant grant{id};
  for (const catalog::Grant& old : sandbox.details.grants) {
    if (old.credential == id) {
      grant = old;
    } else if (const auto other =
                   TRY(if_found(catalog::get_credential(database, old.credential)))) {
      const std::string& variable = other->details.binding.variable;
      if (!variable.empty() && variable == credential.details.binding.variable) {
        return fail(Fault::conflict, "the credentials '{}' and '{}' would both be in {}",
                    other->name, credential.name, variable);
      }
      kept.push_back(old);
    }
  }
  if (kept.size() >= kMostGrants)
    return fail(Fault::invalid, "a sandbox has at most {} credentials", kMostGrants);
  if (request.budget)
    grant.last_request =
        TRY(catalog::get_uses(database, sandbox.id))[id].requests + *request.budget;
  std::erase_if(vault.own_values, [&](const OwnValue& own) {
    if (own.credential == id) return request.value.has_value();
    return std::ranges::count(kept, own.credential, &catalog::Grant::credential) == 0;
  });
  if (request.value) {
    vault.own_values.push_back({id, *request.value});
    grant.has_own_value = true;
  }
  kept.push_back(grant);
  sandbox.details.grants = std::move(kept);
  return id;
}

Result<void> Grants::apply(const SandboxRecord& sandbox, vm::Guest& guest) const {
  const Vault vault = TRY(Vault::open(store, sandbox));
  const CredentialCache::Terms terms = TRY(cache.terms_for(sandbox, vault));
  TRY(vm::set_oversight(guest, terms.oversight));
  if (!terms.oversight->authority) return {};
  TRY(vm::install_authority(guest, *terms.oversight->authority));
  TRY(vm::pass_trust_to_containers(guest, true));
  return without_value(
      guest.call(wire::Claim{{}, variables_for(terms, guest.blueprint, vault), false}));
}

std::vector<std::string> variables_for(const CredentialCache::Terms& terms,
                                       const catalog::Blueprint& blueprint, const Vault& vault) {
  if (!terms.oversight->authority) return {};
  std::vector<std::string> trust = vm::trust_variables(blueprint);
  const std::vector<std::string> own = vault.environment();
  std::erase_if(trust, [&](const std::string& entry) {
    return overlay(own, {&entry, 1}).size() == own.size();
  });
  return overlay(std::move(trust), terms.variables);
}

}  // namespace unclone::service
