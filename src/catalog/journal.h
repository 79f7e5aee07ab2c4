// The latest events of a fleet, numbered without gaps in the order in which they became visible.
#pragma once

#include <span>

#include "catalog/sql/database.h"

namespace unclone::catalog {

struct JournalEntry {
  std::int64_t number = 0;
  std::string content;
};

/// Only the last `kept` entries stay.
Result<void> append_to_journal(Database& database, std::span<const std::string> contents,
                               std::int64_t kept);
Result<std::vector<JournalEntry>> read_journal(Database& database, std::int64_t after);

}  // namespace unclone::catalog
