// The fixture of the catalog's tests, which run on SQLite and on PostgreSQL.
#pragma once

#include "base/io/work_folder.h"
#include "catalog/sql/postgres.h"
#include "support/testing.h"

namespace unclone::catalog {

/// From UNCLONE_TEST_POSTGRES.
std::optional<PostgresSettings> test_postgres();
inline constexpr const char* kNoPostgres = "UNCLONE_TEST_POSTGRES names no database";

class OnEachDatabase : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  WorkFolder folder_ = test_folder();
  std::shared_ptr<Database> database_;
};

}  // namespace unclone::catalog

#define ON_EACH_DATABASE(suite)                                                \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values("SQLite", "PostgreSQL"), \
                           [](const auto& which) { return which.param; })
