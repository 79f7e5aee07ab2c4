// Frees the packs, keys and marks that no manifest needs, and compacts packs that are mostly dead.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::store {

struct Vault;

struct Collected {
  std::uint64_t packs_removed = 0;
  std::uint64_t packs_compacted = 0;
  std::uint64_t bytes_freed = 0;
  /// Objects whose manifests cannot be read. They may need any pack, so none is removed until
  /// they are.
  std::vector<std::string> unreadable;
};

Result<Collected> collect(Vault& vault);

}  // namespace unclone::store
