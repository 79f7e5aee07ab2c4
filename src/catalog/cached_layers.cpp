#include "catalog/cached_layers.h"

#include <set>

#include "base/deadline.h"

namespace unclone::catalog {

Result<void> put_cached_layer(Database& database, const CachedLayer& layer) {
  return database.change(
      "INSERT INTO cached_layers (tenant, inputs, template, digest, size, used) "
      "VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (tenant, inputs) "
      "DO UPDATE SET template = $3, digest = $4, size = $5, used = $6",
      {layer.tenant, layer.key, layer.template_name, layer.digest, layer.size, wall_clock_ms()});
}

Result<std::optional<std::string>> use_cached_layer(Database& database, const CachedLayer& wanted) {
  TRY(database.change(
      "UPDATE cached_layers SET template = $3, used = $4 WHERE tenant = $1 AND inputs = $2",
      {wanted.tenant, wanted.key, wanted.template_name, wall_clock_ms()}));
  const std::vector<std::string> digests =
      TRY(database.texts("SELECT digest FROM cached_layers WHERE tenant = $1 AND inputs = $2",
                         {wanted.tenant, wanted.key}));
  if (digests.empty()) return std::nullopt;
  return digests.front();
}

Result<void> forget_cached_layer(Database& database, const CachedLayer& layer) {
  return database.change("DELETE FROM cached_layers WHERE tenant = $1 AND inputs = $2",
                         {layer.tenant, layer.key});
}

Result<bool> trim_cached_layers(Database& database, const std::string& tenant, std::uint64_t room) {
  std::uint64_t total = 0;
  std::set<std::string> counted;
  for (Row& row : TRY(database.run(
           "SELECT size, digest, inputs FROM cached_layers WHERE tenant = $1 ORDER BY used DESC",
           {tenant}))) {
    const std::int64_t size = row.number();
    // A layer may have several keys.
    if (counted.insert(row.text()).second) total += size;
    if (total > room) TRY(forget_cached_layer(database, {tenant, row.text()}));
  }
  return total > room;
}

Result<std::vector<std::string>> expire_cached_layers(Database& database, std::int64_t time) {
  TRY(database.change("DELETE FROM cached_layers WHERE used < $1", {time}));
  return database.texts("SELECT digest FROM cached_layers", {});
}

}  // namespace unclone::catalog
