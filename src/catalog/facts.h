// Single values about a catalog as a whole, which never change once they are set.
#pragma once

#include "catalog/sql/database.h"

namespace unclone::catalog {

/// Empty if it is not set.
Result<std::string> get_fact(Database& database, const std::string& name);
Result<void> set_fact(Database& database, const std::string& name, const std::string& value);

}  // namespace unclone::catalog
