#include "catalog/shareables.h"

#include <algorithm>
#include <map>

#include "base/text/text.h"

namespace unclone::catalog {
namespace {

using BytesByName = std::map<std::string, std::uint64_t>;

BytesByName only_in(std::span<const Shareable> these, std::span<const Shareable> those = {}) {
  BytesByName rest;
  for (const auto& [name, bytes] : these) rest.emplace(name, bytes);
  for (const Shareable& other : those) rest.erase(other.name);
  return rest;
}

/// The rows of those shareables, for the end of a statement.
struct ShareableRows {
  ShareableRows(const std::string& tenant, const BytesByName& names) : values{tenant} {
    std::vector<std::string> parameters;
    for (const auto& [name, bytes] : names) {
      values.emplace_back(name);
      parameters.push_back(fmt::format("${}", values.size()));
    }
    where = fmt::format(" WHERE tenant = $1 AND name IN ({})", join(parameters, ", "));
  }

  std::vector<Value> values;
  std::string where;
};

Result<void> add_holder(Database& database, const std::string& tenant, const BytesByName& names) {
  if (names.empty()) return {};
  std::vector<Value> values = {tenant};
  std::vector<std::string> rows;
  for (const auto& [name, bytes] : names) {
    values.insert(values.end(), {name, static_cast<std::int64_t>(bytes)});
    rows.push_back(fmt::format("($1, ${}, ${}, 1)", values.size() - 1, values.size()));
  }
  return database.change(
      fmt::format("INSERT INTO shareables (tenant, name, bytes, holders) VALUES {} "
                  "ON CONFLICT (tenant, name) DO UPDATE SET holders = shareables.holders + 1",
                  join(rows, ", ")),
      values);
}

Result<void> drop_holder(Database& database, const std::string& tenant, const BytesByName& names) {
  if (names.empty()) return {};
  const auto [values, where] = ShareableRows(tenant, names);
  TRY(database.change("DELETE FROM shareables" + where + " AND holders = 1", values));
  return database.change("UPDATE shareables SET holders = holders - 1" + where, values);
}

}  // namespace

std::uint64_t own_bytes(const Holding& holding) {
  std::uint64_t rest = holding.total;
  for (const Shareable& part : holding.shareables) rest -= std::min(rest, part.bytes);
  return rest;
}

Result<void> change_shareables(Database& database, const std::string& tenant,
                               std::span<const Shareable> before,
                               std::span<const Shareable> after) {
  TRY(drop_holder(database, tenant, only_in(before, after)));
  return add_holder(database, tenant, only_in(after, before));
}

Result<std::vector<Shareable>> held_by_at_most(Database& database, const std::string& tenant,
                                               std::span<const Shareable> shareables,
                                               std::int64_t holders) {
  std::vector<Shareable> found(shareables.begin(), shareables.end());
  if (found.empty()) return found;
  const ShareableRows rows(tenant, only_in(shareables));
  const std::vector<std::string> more = TRY(database.texts(
      fmt::format("SELECT name FROM shareables{} AND holders > {}", rows.where, holders),
      rows.values));
  std::erase_if(found,
                [&](const Shareable& one) { return std::ranges::count(more, one.name) > 0; });
  return found;
}

Result<Space> get_space(Database& database, const std::string& tenant, const Holding& holding,
                        bool is_counted) {
  std::uint64_t alone = own_bytes(holding);
  for (const Shareable& part :
       TRY(held_by_at_most(database, tenant, holding.shareables, is_counted ? 1 : 0)))
    alone += part.bytes;
  return Space{alone, holding.total - std::min(holding.total, alone)};
}

}  // namespace unclone::catalog
