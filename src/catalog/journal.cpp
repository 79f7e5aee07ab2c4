#include "catalog/journal.h"

namespace unclone::catalog {

Result<void> append_to_journal(Database& database, std::span<const std::string> contents,
                               std::int64_t kept) {
  // One statement takes them all, as every other node waits for this transaction.
  std::string rows;
  std::vector<Value> values = {Value()};
  for (const std::string& content : contents) {
    rows +=
        fmt::format("{}($1 + {}, ${})", rows.empty() ? "" : ", ", values.size(), values.size() + 1);
    values.emplace_back(Blob{content});
  }
  if (rows.empty()) return {};
  return database.transact([&]() -> Result<void> {
    const std::int64_t last =
        TRY(database.run("SELECT MAX(number) FROM journal", {})).at(0).number();
    values.front() = last;
    TRY(database.change("INSERT INTO journal (number, content) VALUES " + rows, values));
    return database.change("DELETE FROM journal WHERE number <= $1",
                           {last + std::ssize(contents) - kept});
  });
}

Result<std::vector<JournalEntry>> read_journal(Database& database, std::int64_t after) {
  return database.select<JournalEntry>(
      [](Row& row) { return Result<JournalEntry>({row.number(), row.text()}); },
      "SELECT number, content FROM journal WHERE number > $1 ORDER BY number", {after});
}

}  // namespace unclone::catalog
