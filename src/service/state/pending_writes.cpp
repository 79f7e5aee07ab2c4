#include "service/state/pending_writes.h"

namespace unclone::service {

Result<void> PendingWrites::attempt(const SandboxId& id, Write write) {
  Result<void> outcome = write();
  if (!outcome && outcome.error().fault == Fault::no_space) {
    const std::scoped_lock lock(mutex_);
    owed_.insert_or_assign(id, std::move(write));
  }
  return outcome;
}

Result<void> PendingWrites::settle(const SandboxId& id) {
  std::unique_lock lock(mutex_);
  auto owed = owed_.extract(id);
  lock.unlock();
  if (!owed) return {};
  const Result<void> outcome = attempt(id, std::move(owed.mapped()));
  return !outcome && outcome.error().fault == Fault::no_space ? outcome : Result<void>();
}

std::vector<SandboxId> PendingWrites::pending() {
  const std::scoped_lock lock(mutex_);
  std::vector<SandboxId> ids;
  ids.reserve(owed_.size());
  for (const auto& [id, write] : owed_) ids.push_back(id);
  return ids;
}

}  // namespace unclone::service
