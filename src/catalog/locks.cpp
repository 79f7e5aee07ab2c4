#include "catalog/locks.h"

namespace unclone::catalog {

Result<bool> try_lock(Database& database, const LockRecord& lock) {
  const bool alone = lock.sharing == Sharing::exclusive;
  const auto has_others = [&](bool exclusive) -> Result<bool> {
    return !TRY(database.run(
                    "SELECT 1 FROM locks WHERE name = $1 AND alone = $3 AND token <> $2 LIMIT 1",
                    {lock.name, lock.token, truth(exclusive)}))
                .empty();
  };
  bool held = false;
  TRY(database.transact([&]() -> Result<void> {
    held = false;
    if (TRY(has_others(true))) return {};
    TRY(database.change(
        "INSERT INTO locks (name, alone, token, fence) VALUES ($1, $2, $3, $4) ON CONFLICT DO "
        "NOTHING",
        {lock.name, truth(alone), lock.token, lock.fence}));
    held = !alone || !TRY(has_others(false));
    return {};
  }));
  return held;
}

Result<void> unlock(Database& database, const LockRecord& lock) {
  return database.change("DELETE FROM locks WHERE name = $1 AND token = $2",
                         {lock.name, lock.token});
}

Result<std::vector<std::string>> lock_names(Database& database) {
  return database.texts("SELECT DISTINCT name FROM locks", {});
}

}  // namespace unclone::catalog
