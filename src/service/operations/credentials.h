// Tenants' credentials, and the rights of sandboxes to them. A change holds from the next request.
#pragma once

#include "service/state/node_role.h"
#include "service/steps/grants.h"
#include "service/steps/sandbox_locks.h"

namespace unclone::service {

inline constexpr std::size_t kMostCredentials = 1000;

struct CredentialChange {
  enum class Expecting : std::uint8_t { either, absent, present };

  Secret value;
  /// Empty to keep the one that it has. That changes only while no sandbox is granted it.
  std::optional<intercept::Binding> binding;
  std::optional<std::vector<catalog::Label>> labels;
  Expecting expecting = Expecting::either;
};

/// A credential that a sandbox has, or has had.
struct CredentialUse {
  std::string name;
  /// Empty if it has been revoked, or is used by a rule.
  std::optional<catalog::Grant> grant;
  catalog::Uses uses;
};

struct CredentialOperations {
  Result<catalog::CredentialRecord> set(const std::string& tenant, const std::string& name,
                                        const CredentialChange& change) const;
  Result<catalog::CredentialRecord> find(const std::string& tenant, const std::string& name) const {
    return catalog::find_credential(database, tenant, name);
  }
  Result<std::vector<catalog::CredentialRecord>> list(
      const std::optional<std::string>& tenant) const {
    return catalog::list_credentials(database, tenant);
  }
  /// Every sandbox loses it. One that is set again under its name is another.
  Result<void> remove(const catalog::CredentialRecord& credential) const;

  /// If the sandbox has it already, what the request leaves out stays.
  Result<void> grant(const SandboxId& id, const GrantRequest& request) const;
  Result<void> revoke(const SandboxId& id, const std::string& name) const;
  /// By name.
  Result<std::vector<CredentialUse>> uses_by(const SandboxRecord& sandbox) const;

  Result<OwnRules> own_rules_of(const SandboxRecord& sandbox) const;
  Result<void> set_own_rules(const SandboxId& id, const OwnRules& rules) const;

  catalog::Database& database;
  const store::Store& store;
  const NodeRole& node_role;
  Events& events;
  const CredentialCache& cache;
  const Grants& grants;
  const SandboxLocks& sandbox_locks;

 private:
  Result<void> announce(const std::string& tenant, std::string what) const;
  Result<void> amend(const SandboxId& id, std::string what,
                     const std::function<Result<void>(SandboxRecord&, Vault&)>& change) const;
};

}  // namespace unclone::service
