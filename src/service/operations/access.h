// API keys, the logins to the console and to ports, and the keys that tokens are signed with.
#pragma once

#include "catalog/access/keys.h"
#include "catalog/access/logins.h"
#include "catalog/access/logouts.h"
#include "store/store.h"

namespace unclone::service {

struct Access {
  /// Without a tenant, it is a key for the host's metrics.
  Result<std::pair<catalog::KeyRecord, Secret>> make_key(
      const std::optional<std::string>& tenant) const {
    return tenant ? catalog::make_key(database, *tenant) : catalog::make_metrics_key(database);
  }
  Result<std::optional<catalog::KeyRecord>> find_key(std::string_view key) const {
    return catalog::find_key(database, key);
  }
  Result<bool> has_key(const std::string& id) const { return catalog::has_key(database, id); }
  Result<std::vector<catalog::KeyRecord>> all_keys() const { return catalog::all_keys(database); }
  Result<void> remove_key(const std::string& id) const { return catalog::remove_key(database, id); }
  auto make_login_code(const std::string& issuer, const std::string& tenant) const {
    return catalog::make_login_code(database, issuer, tenant);
  }
  auto redeem_login_code(std::string_view code) const {
    return catalog::redeem_login_code(database, code);
  }
  auto find_login(std::string_view token) const { return catalog::find_login(database, token); }
  auto login_stands(const std::string& id) const { return catalog::login_stands(database, id); }
  auto end_login(const std::string& id) const { return catalog::end_login(database, id); }
  auto end_logins(const std::optional<std::string>& issuer) const {
    return catalog::end_logins(database, issuer);
  }
  Result<std::int64_t> count_logouts(const SandboxId& id, std::uint16_t port) const {
    return catalog::count_logouts(database, id, port);
  }
  Result<void> add_logout(const SandboxId& id, std::uint16_t port) const {
    return catalog::add_logout(database, id, port);
  }
  Secret derive_key(std::string_view purpose) const { return store.derive_key(purpose); }

  catalog::Database& database;
  const store::Store& store;
};

}  // namespace unclone::service
