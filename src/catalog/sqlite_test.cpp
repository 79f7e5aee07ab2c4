#include "catalog/sqlite.h"

#include "catalog/templates.h"
#include "support/testing.h"

namespace unclone::catalog {
namespace {

TEST(Catalog, AFailedTransactionChangesNothing) {
  const WorkFolder folder = test_folder();
  const auto database = must(open_sqlite(folder / "db"));
  const Template built{"'; --", "1", 0, {{.name = "a"}, {}}};
  EXPECT_FALSE(database->transact([&]() -> Result<void> {
    TRY(put_template(*database, built));
    return fail(Fault::internal, "no");
  }));
  EXPECT_FALSE(must(find_template(*database, built.tenant, "a")));
  must(put_template(*database, built));
  EXPECT_TRUE(must(find_template(*must(open_sqlite(folder / "db")), built.tenant, "a")));
}

TEST(Catalog, OneFromANewerVersionIsRefused) {
  const WorkFolder folder = test_folder();
  must(must(open_sqlite(folder / "db"))->change("INSERT INTO migrations VALUES (999)"));
  EXPECT_THAT(complaint(open_sqlite(folder / "db")), HasSubstr("from a newer Unclone"));
}

}  // namespace
}  // namespace unclone::catalog
