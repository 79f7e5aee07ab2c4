// Locks that hold across a fleet. Each lasts as long as its holder's lease at most, and unlike a
// database session's it outlives a broken connection.
#pragma once

#include "base/io/work_folder.h"
#include "catalog/sql/database.h"

namespace unclone::catalog {

struct LockRecord {
  std::string name;
  /// Tells this claim from all others.
  std::string token;
  std::int64_t fence = 0;
  Sharing sharing = Sharing::exclusive;
};

/// To be called until it returns true. An exclusive claim keeps later ones out while it waits for
/// the shared ones, so that those cannot hold it off for ever.
Result<bool> try_lock(Database& database, const LockRecord& lock);
/// Also for a claim that is given up.
Result<void> unlock(Database& database, const LockRecord& lock);
/// Of all that are held or waited for.
Result<std::vector<std::string>> lock_names(Database& database);

}  // namespace unclone::catalog
