// The catalog's tables, and their history.
#pragma once

#include <span>

#include "catalog/database.h"

namespace unclone::catalog {

struct Migration {
  /// With semicolons between them.
  std::string_view statements;
  /// The oldest version whose programs can go on using the tables after it.
  std::int64_t readable_from = 0;
};

/// The catalog's version is how many of these it has had.
std::span<const Migration> all_migrations();

/// Brings the tables up to this version. It refuses newer ones that this version cannot use, and a
/// migration that a running node could not.
Result<void> migrate(Database& database, std::span<const Migration> known = all_migrations());

}  // namespace unclone::catalog
