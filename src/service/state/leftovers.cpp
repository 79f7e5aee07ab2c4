#include "service/state/leftovers.h"

namespace unclone::service {

void Leftovers::add(const SandboxId& id, Leftover leftover) {
  drop(id);
  const std::scoped_lock lock(mutex_);
  entries_.emplace(id, std::make_shared<Leftover>(std::move(leftover)));
}

std::shared_ptr<Leftover> Leftovers::find(const SandboxId& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : found->second;
}

std::vector<SandboxId> Leftovers::ids() {
  const std::scoped_lock lock(mutex_);
  std::vector<SandboxId> all;
  all.reserve(entries_.size());
  for (const auto& [id, leftover] : entries_) all.push_back(id);
  return all;
}

void Leftovers::drop(const SandboxId& id) {
  std::unique_lock lock(mutex_);
  const auto dropped = entries_.extract(id);
  lock.unlock();  // Ending it takes a while.
}

}  // namespace unclone::service
