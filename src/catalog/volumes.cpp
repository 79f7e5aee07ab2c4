#include "catalog/volumes.h"

namespace unclone::catalog {
namespace {

// A retired volume has no name.
constexpr const char* kSelectVolumes =
    "SELECT id, tenant, name, node, created, size FROM volumes WHERE ";

Result<VolumeRecord> read_volume(Row& row) {
  return VolumeRecord{{row.text()}, row.text(),   row.text(),
                      row.text(),   row.number(), static_cast<std::uint64_t>(row.number())};
}

Result<std::vector<VolumeRecord>> volumes_where(Database& database, const char* condition,
                                                const std::vector<Value>& values = {}) {
  return database.select(
      read_volume, fmt::format("{}{} ORDER BY tenant, name", kSelectVolumes, condition), values);
}

}  // namespace

Result<void> add_volume(Database& database, const VolumeRecord& volume) {
  return database.transact([&]() -> Result<void> {
    if (TRY(if_found(find_volume(database, volume.tenant, volume.name))))
      return fail(Fault::conflict, "there is already a volume '{}'", volume.name);
    return database.change(
        "INSERT INTO volumes (id, tenant, name, node, created, size) "
        "VALUES ($1, $2, $3, $4, $5, $6)",
        {volume.id.text, volume.tenant, volume.name, volume.node, volume.created,
         static_cast<std::int64_t>(volume.size)});
  });
}

Result<VolumeRecord> get_volume(Database& database, const VolumeId& id) {
  const auto found = TRY(volumes_where(database, "id = $1 AND name IS NOT NULL", {id.text}));
  if (found.empty()) return id.missing();
  return found.front();
}

Result<VolumeRecord> find_volume(Database& database, const std::string& tenant,
                                 const std::string& name) {
  const auto found = TRY(volumes_where(database, "tenant = $1 AND name = $2", {tenant, name}));
  if (found.empty()) return VolumeId{name}.missing();
  return found.front();
}

Result<std::vector<VolumeRecord>> list_volumes(Database& database,
                                               const std::optional<std::string>& tenant) {
  if (!tenant) return volumes_where(database, "name IS NOT NULL");
  return volumes_where(database, "tenant = $1 AND name IS NOT NULL", {*tenant});
}

Result<void> update_volume(Database& database, const VolumeRecord& volume) {
  return database.change("UPDATE volumes SET node = $2, size = $3 WHERE id = $1",
                         {volume.id.text, volume.node, static_cast<std::int64_t>(volume.size)});
}

Result<std::vector<std::string>> volume_users(Database& database, const VolumeId& id) {
  return database.texts("SELECT sandbox FROM mounts WHERE volume = $1 ORDER BY sandbox", {id.text});
}

Result<void> retire_volume(Database& database, const VolumeId& id) {
  constexpr std::size_t kMostNamed = 8;
  return database.transact([&]() -> Result<void> {
    const VolumeRecord volume = TRY(get_volume(database, id));
    std::vector<std::string> users = TRY(volume_users(database, id));
    if (users.empty())
      return database.change("UPDATE volumes SET name = NULL WHERE id = $1", {id.text});
    const std::size_t count = users.size();
    users.resize(std::min(count, kMostNamed));
    return fail(Fault::conflict, "volume {} is mounted; first remove {}{}", volume.name,
                join(users, ", "),
                count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "");
  });
}

Result<std::vector<VolumeRecord>> retired_volumes(Database& database) {
  return volumes_where(database, "name IS NULL");
}

Result<void> forget_volume(Database& database, const VolumeId& id) {
  return database.change("DELETE FROM volumes WHERE id = $1 AND name IS NULL", {id.text});
}

}  // namespace unclone::catalog
