#include "catalog/schema.h"

#include <array>

#include "base/text.h"

namespace unclone::catalog {
namespace {

// Users' catalogs have run every entry that was ever released: append, and never edit.
// Times are milliseconds since 1970. A BYTEA column holds a struct in the form of wire/codec.h.
constexpr std::array<std::string_view, 4> kMigrations = {R"(
  CREATE TABLE templates (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    build TEXT NOT NULL,
    created BIGINT NOT NULL,
    content BYTEA NOT NULL,
    is_public BIGINT NOT NULL,
    pool BIGINT NOT NULL,
    PRIMARY KEY (tenant, name));

  CREATE TABLE snapshots (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    occasion TEXT NOT NULL,
    template TEXT NOT NULL,
    build TEXT NOT NULL,
    bake TEXT NOT NULL,
    parent TEXT NOT NULL,
    source TEXT NOT NULL,
    created BIGINT NOT NULL,
    stored BIGINT NOT NULL,
    max_live BIGINT,
    max_restores BIGINT,
    copyable BIGINT NOT NULL,
    restores BIGINT NOT NULL,
    manifest BYTEA NOT NULL);
  CREATE INDEX snapshots_by_bake ON snapshots (build, bake);
  CREATE INDEX snapshots_by_stored ON snapshots (stored, occasion, tenant);

  CREATE TABLE sandboxes (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    state TEXT NOT NULL,
    template TEXT NOT NULL,
    snapshot TEXT NOT NULL REFERENCES snapshots (id),
    parked_in TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT,
    idempotency_key TEXT,
    memory BIGINT NOT NULL,
    degraded BIGINT NOT NULL,
    details BYTEA NOT NULL,
    UNIQUE (tenant, idempotency_key));
  CREATE INDEX sandboxes_by_age ON sandboxes (created, id);
  CREATE INDEX sandboxes_by_tenant ON sandboxes (tenant, created, id);
  CREATE INDEX sandboxes_by_snapshot ON sandboxes (snapshot);
  CREATE INDEX sandboxes_by_expiry ON sandboxes (expires);

  CREATE TABLE labels (
    sandbox TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (sandbox, name));
  CREATE INDEX labels_by_value ON labels (name, value);

  CREATE TABLE places (
    sandbox TEXT NOT NULL REFERENCES sandboxes (id) ON DELETE CASCADE,
    snapshot TEXT NOT NULL REFERENCES snapshots (id) ON DELETE CASCADE,
    PRIMARY KEY (sandbox, snapshot));
  CREATE INDEX places_by_snapshot ON places (snapshot);

  CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    created BIGINT NOT NULL,
    digest TEXT NOT NULL UNIQUE)
)",
                                                         R"(
  ALTER TABLE templates ADD COLUMN problem TEXT NOT NULL DEFAULT '';
  ALTER TABLE snapshots ADD COLUMN expires BIGINT;
  ALTER TABLE snapshots ADD COLUMN problem TEXT NOT NULL DEFAULT '';
  CREATE INDEX snapshots_by_expiry ON snapshots (stored, expires)
)",
                                                         R"(
  ALTER TABLE templates ADD COLUMN generation BIGINT NOT NULL DEFAULT 1;

  CREATE TABLE cached_layers (
    tenant TEXT NOT NULL,
    inputs TEXT NOT NULL,
    template TEXT NOT NULL,
    digest TEXT NOT NULL,
    size BIGINT NOT NULL,
    used BIGINT NOT NULL,
    PRIMARY KEY (tenant, inputs))
)",
                                                         R"(
  CREATE TABLE snapshot_names (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    snapshot TEXT NOT NULL REFERENCES snapshots (id) ON DELETE CASCADE,
    PRIMARY KEY (tenant, name));
  CREATE INDEX snapshot_names_by_snapshot ON snapshot_names (snapshot)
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
