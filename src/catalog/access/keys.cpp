#include "catalog/access/keys.h"

#include "base/deadline.h"
#include "base/digest.h"
#include "base/names.h"

namespace unclone::catalog {
namespace {

Result<KeyRecord> read_key(Row& row) {
  return KeyRecord{row.text(), row.text(), row.number()};
}

/// It stands before the digest of a key for metrics. So a fleet's older nodes, which would take
/// that for a tenant's key, do not find it.
constexpr const char* kMetricsMark = "metrics:";

Result<std::pair<KeyRecord, Secret>> add_key(Database& database, const std::string& tenant) {
  const KeyRecord record{"key_" + to_hex(random_bytes(8)), tenant, wall_clock_ms()};
  std::string key = std::string(kKeyPrefix) + to_hex(Secret::random(32).reveal());
  const std::string digest =
      (record.is_for_metrics() ? kMetricsMark : "") + Digest().add(key).finish();
  TRY(database.change("INSERT INTO api_keys (id, tenant, created, digest) VALUES ($1, $2, $3, $4)",
                      {record.id, tenant, record.created, digest}));
  return std::pair(record, Secret::take(key));
}

}  // namespace

Result<std::pair<KeyRecord, Secret>> make_key(Database& database, const std::string& tenant) {
  TRY(check_name("a tenant", tenant));
  return add_key(database, tenant);
}

Result<std::pair<KeyRecord, Secret>> make_metrics_key(Database& database) {
  return add_key(database, "");
}

Result<std::optional<KeyRecord>> find_key(Database& database, std::string_view key) {
  Digest digest;
  if (key.starts_with(kE2bKeyPrefix)) {
    digest.add(kKeyPrefix);
    key.remove_prefix(kE2bKeyPrefix.size());
  }
  const std::string hex = digest.add(key).finish();
  return database.select_one(read_key,
                             "SELECT id, tenant, created FROM api_keys WHERE digest IN ($1, $2)",
                             {hex, kMetricsMark + hex});
}

Result<bool> has_key(Database& database, const std::string& id) {
  return !TRY(database.run("SELECT 1 FROM api_keys WHERE id = $1", {id})).empty();
}

Result<std::vector<KeyRecord>> all_keys(Database& database) {
  return database.select(read_key, "SELECT id, tenant, created FROM api_keys ORDER BY created, id");
}

Result<void> remove_key(Database& database, const std::string& id) {
  // The message leaves the ID out, as somebody may pass the key itself by mistake.
  if (!TRY(database.run("DELETE FROM api_keys WHERE id = $1 RETURNING id", {id})).empty())
    return {};
  return fail(Fault::not_found, "there is no key with that ID; 'unclone key ls' shows the IDs");
}

}  // namespace unclone::catalog
