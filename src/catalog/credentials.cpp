#include "catalog/credentials.h"

#include <algorithm>

#include "wire/codec.h"

namespace unclone::catalog {
namespace {

Result<CredentialRecord> read_credential(Row& row) {
  CredentialRecord credential{{row.text()}, row.text(), row.text(), row.number()};
  credential.details = TRY(wire::decode<CredentialDetails>(row.text()));
  return credential;
}

Result<std::vector<CredentialRecord>> credentials_where(Database& database, const char* condition,
                                                        const std::vector<Value>& values = {}) {
  return database.select(
      read_credential,
      fmt::format("SELECT id, tenant, name, created, details FROM credentials WHERE {} "
                  "ORDER BY tenant, name",
                  condition),
      values);
}

}  // namespace

Result<void> put_credential(Database& database, const CredentialRecord& credential) {
  return database.change(
      "INSERT INTO credentials (id, tenant, name, created, details) VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (id) DO UPDATE SET details = $5",
      {credential.id.text, credential.tenant, credential.name, credential.created,
       Blob{wire::encode(credential.details)}});
}

Result<CredentialRecord> get_credential(Database& database, const CredentialId& id) {
  const auto found = TRY(credentials_where(database, "id = $1", {id.text}));
  if (found.empty()) return id.missing();
  return found.front();
}

Result<CredentialRecord> find_credential(Database& database, const std::string& tenant,
                                         const std::string& name) {
  const auto found = TRY(credentials_where(database, "tenant = $1 AND name = $2", {tenant, name}));
  if (found.empty()) return CredentialId{name}.missing();
  return found.front();
}

Result<std::vector<CredentialRecord>> list_credentials(Database& database,
                                                       const std::optional<std::string>& tenant) {
  if (!tenant) return credentials_where(database, "1 = 1");
  return credentials_where(database, "tenant = $1", {*tenant});
}

Result<void> remove_credential(Database& database, const CredentialId& id) {
  return database.change("DELETE FROM credentials WHERE id = $1", {id.text});
}

Result<std::map<CredentialId, Uses>> get_uses(Database& database, const SandboxId& sandbox) {
  std::map<CredentialId, Uses> uses;
  for (Row& row : TRY(database.run(
           "SELECT credential, requests, last_used FROM credential_uses WHERE sandbox = $1",
           {sandbox.text}))) {
    Uses& one = uses[{row.text()}];
    one = {row.number(), row.number()};
  }
  return uses;
}

Result<void> add_uses(Database& database, const SandboxId& sandbox, const CredentialId& credential,
                      Uses more) {
  return database.change(
      "INSERT INTO credential_uses (sandbox, credential, requests, last_used) "
      "SELECT sandboxes.id, credentials.id, CAST($3 AS BIGINT), CAST($4 AS BIGINT) "
      "FROM sandboxes, credentials WHERE sandboxes.id = $1 AND credentials.id = $2 "
      "ON CONFLICT (sandbox, credential) DO UPDATE SET "
      "requests = credential_uses.requests + excluded.requests, "
      "last_used = CASE WHEN excluded.requests > 0 THEN excluded.last_used "
      "ELSE credential_uses.last_used END",
      {sandbox.text, credential.text, more.requests, more.last});
}

}  // namespace unclone::catalog
