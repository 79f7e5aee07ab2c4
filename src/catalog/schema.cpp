#include "catalog/schema.h"

#include <array>

#include "base/text.h"

namespace unclone::catalog {
namespace {

// Users' catalogs have run every entry that was ever released: append, and never edit.
// Times are milliseconds since 1970. A BYTEA column holds a struct in the form of wire/codec.h.
constexpr std::array<std::string_view, 1> kMigrations = {R"(
  CREATE TABLE templates (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    build TEXT NOT NULL,
    created BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (tenant, name));

  CREATE TABLE snapshots (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    bake TEXT NOT NULL,
    build TEXT NOT NULL,
    created BIGINT NOT NULL,
    manifest BYTEA NOT NULL);
  CREATE INDEX snapshots_by_bake ON snapshots (build, bake)
)"};

}  // namespace

Result<void> migrate(Database& database) {
  return database.transact([&]() -> Result<void> {
    TRY(database.change("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)"));
    std::int64_t version =
        TRY(database.run("SELECT MAX(version) FROM migrations", {})).at(0).number();
    if (version > std::ssize(kMigrations)) {
      return fail(Fault::conflict,
                  "the catalog is of version {}, from a newer Unclone; upgrade this one", version);
    }
    for (; version < std::ssize(kMigrations); ++version) {
      for (const std::string_view statement : split(kMigrations.at(version), ';')) {
        TRY(database.change(statement));
      }
      TRY(database.change("INSERT INTO migrations VALUES ($1)", {version + 1}));
    }
    return {};
  });
}

}  // namespace unclone::catalog
