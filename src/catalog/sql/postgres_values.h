// Values in the binary form in which PostgreSQL takes and gives them.
#pragma once

#include "catalog/sql/database.h"

namespace unclone::catalog {

struct PostgresValue {
  /// The OID of its type, or 0 for null.
  unsigned type = 0;
  std::string bytes;
};

/// PostgreSQL's text holds neither NUL nor invalid UTF-8, and a user's may. Such text is escaped.
PostgresValue to_postgres(const Value& value);
Value from_postgres(PostgresValue value);

}  // namespace unclone::catalog
