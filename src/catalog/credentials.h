// Tenants' credentials, and how often each sandbox has used them.
#pragma once

#include "catalog/sandboxes.h"
#include "intercept/credential.h"

namespace unclone::catalog {

/// Stored: fields may only be appended.
struct CredentialDetails {
  /// It never changes under one ID. With no hosts, it is one of E2B's secrets, which goes wherever
  /// a sandbox's own rules name it.
  intercept::Binding binding;
  /// The value, sealed for the credential's ID.
  std::string sealed;
  /// Counts the values that it has had.
  std::int64_t version = 0;
  std::int64_t updated = 0;
  std::vector<Label> labels;
};

struct CredentialRecord {
  CredentialId id;
  std::string tenant;
  std::string name;
  std::int64_t created = 0;
  CredentialDetails details;
};

/// Adds it, or replaces the details of the one with its ID.
Result<void> put_credential(Database& database, const CredentialRecord& credential);
Result<CredentialRecord> get_credential(Database& database, const CredentialId& id);
Result<CredentialRecord> find_credential(Database& database, const std::string& tenant,
                                         const std::string& name);
/// Those of one tenant, or of all, by name.
Result<std::vector<CredentialRecord>> list_credentials(Database& database,
                                                       const std::optional<std::string>& tenant);
Result<void> remove_credential(Database& database, const CredentialId& id);

struct Uses {
  std::int64_t requests = 0;
  /// 0 if there has been none.
  std::int64_t last = 0;
};

/// Of each credential that the sandbox has, or has had.
Result<std::map<CredentialId, Uses>> get_uses(Database& database, const SandboxId& sandbox);
/// Does nothing if the sandbox or the credential has gone.
Result<void> add_uses(Database& database, const SandboxId& sandbox, const CredentialId& credential,
                      Uses more);

}  // namespace unclone::catalog
