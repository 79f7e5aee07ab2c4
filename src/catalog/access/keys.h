// API keys. Only a digest of each is stored; a key has 256 random bits, so a plain hash is enough.
#pragma once

#include "base/secret.h"
#include "catalog/sql/database.h"

namespace unclone::catalog {

inline constexpr std::string_view kKeyPrefix = "unclone_";
/// A key is the same with this prefix, on which some versions of E2B's SDKs insist.
inline constexpr std::string_view kE2bKeyPrefix = "e2b_";

struct KeyRecord {
  bool is_for_metrics() const { return tenant.empty(); }

  std::string id;
  /// Empty for a key that reads the host's metrics, and does nothing else.
  std::string tenant;
  std::int64_t created = 0;
};

/// The key itself can never be had again.
Result<std::pair<KeyRecord, Secret>> make_key(Database& database, const std::string& tenant);
Result<std::pair<KeyRecord, Secret>> make_metrics_key(Database& database);
Result<std::optional<KeyRecord>> find_key(Database& database, std::string_view key);
Result<bool> has_key(Database& database, const std::string& id);
Result<std::vector<KeyRecord>> all_keys(Database& database);
Result<void> remove_key(Database& database, const std::string& id);

}  // namespace unclone::catalog
