#include "support/each_database.h"

#include "base/process/environment.h"
#include "catalog/sql/postgres.h"
#include "catalog/sql/sqlite.h"

namespace unclone::catalog {

std::optional<PostgresSettings> test_postgres() {
  const std::optional<std::string> url = variable("UNCLONE_TEST_POSTGRES");
  return url ? std::optional(PostgresSettings{*url}) : std::nullopt;
}

void OnEachDatabase::SetUp() {
  if (GetParam() == "SQLite") {
    database_ = must(open_sqlite(folder_ / "db"));
  } else if (const std::optional<PostgresSettings> settings = test_postgres()) {
    database_ = must(open_scratch_postgres(*settings));
  } else {
    GTEST_SKIP() << kNoPostgres;
  }
}

}  // namespace unclone::catalog
