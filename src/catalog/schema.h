// The catalog's tables.
#pragma once

#include "catalog/database.h"

namespace unclone::catalog {

/// Applies the migrations that the database has not seen. Refuses one from a newer Unclone.
Result<void> migrate(Database& database);

}  // namespace unclone::catalog
