#include "catalog/access/logouts.h"

#include "catalog/sandboxes.h"

namespace unclone::catalog {

Result<std::int64_t> count_logouts(Database& database, const SandboxId& id, std::uint16_t port) {
  std::vector<Row> rows = TRY(database.run(
      "SELECT times FROM logouts WHERE sandbox = $1 AND port = $2", {id.text, std::int64_t{port}}));
  return rows.empty() ? 0 : rows.front().number();
}

Result<void> add_logout(Database& database, const SandboxId& id, std::uint16_t port) {
  return database.transact([&]() -> Result<void> {
    TRY(get_sandbox(database, id));
    return database.change(
        "INSERT INTO logouts (sandbox, port, times) VALUES ($1, $2, 1) "
        "ON CONFLICT (sandbox, port) DO UPDATE SET times = logouts.times + 1",
        {id.text, std::int64_t{port}});
  });
}

}  // namespace unclone::catalog
