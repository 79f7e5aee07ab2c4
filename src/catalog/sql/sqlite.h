// The catalog of a single host, in one file that several processes may share.
#pragma once

#include "catalog/sql/database.h"

namespace unclone::catalog {

/// Creates the file if it is missing, and brings its tables up to this version.
Result<std::unique_ptr<Database>> open_sqlite(const Path& file);

}  // namespace unclone::catalog
