// Writes that the catalog is owed. Each records what has already happened to a sandbox's VM, so a
// full disk may put it off but not cancel it. A later daemon finds the same facts by recovery.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "base/id.h"
#include "base/result.h"
#include "catalog/sql/database.h"

namespace unclone::service {

class PendingWrites {
 public:
  using Write = std::function<Result<void>()>;

  /// Keeps `write` if it fails for lack of space. It must therefore own all that it uses.
  Result<void> attempt(const SandboxId& id, Write write);
  /// The same, but it first waits for a database that is out of reach.
  Result<void> catch_up(const SandboxId& id, const Write& write) {
    return attempt(id, [write] { return catalog::retry_until_available(write); });
  }
  /// For whoever has the sandbox's lock. It fails only while there is still no space.
  Result<void> settle(const SandboxId& id);
  std::vector<SandboxId> pending();

 private:
  std::mutex mutex_;
  std::map<SandboxId, Write> owed_;
};

}  // namespace unclone::service
