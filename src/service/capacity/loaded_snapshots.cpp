#include "service/capacity/loaded_snapshots.h"

namespace unclone::service {

Result<std::shared_ptr<const snapshots::Snapshot>> LoadedSnapshots::get(
    const catalog::SnapshotRecord& record) {
  const bool is_bake = record.occasion == catalog::Occasion::bake;
  const Milliseconds keep = is_bake ? 15min : 1min;
  // Held while it is loaded again, so that the storage copies its image and fetches nothing.
  std::shared_ptr<const snapshots::Snapshot> arrived;
  if (auto known = find(record.id(), keep)) {
    // Its limits may have been changed since it was loaded, on any node or behind our backs.
    if (record.occasion != catalog::Occasion::bake) TRY(storage_->check_record(record));
    if (!known->memory->image.has_arrived()) return known;
    arrived = std::move(known);
    drop(record.id());
  }
  const NamedLocks::Guard guard = TRY(loading_.take(record.id().text, 10min));
  if (auto known = find(record.id(), keep)) return known;
  auto snapshot = std::make_shared<const snapshots::Snapshot>(TRY(storage_->load(record)));
  // A park is restored once.
  if (record.occasion == catalog::Occasion::park) return snapshot;
  const std::scoped_lock lock(mutex_);
  entries_.emplace(record.id(), Entry{snapshot, keep, is_bake, record.source});
  keep_few_checkpoints();
  return snapshot;
}

std::shared_ptr<const snapshots::Snapshot> LoadedSnapshots::find(const SnapshotId& id,
                                                                 Milliseconds keep) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return nullptr;
  found->second.kept_until = keep;
  return found->second.snapshot;
}

std::vector<SnapshotId> LoadedSnapshots::ids() {
  const std::scoped_lock lock(mutex_);
  std::vector<SnapshotId> all;
  all.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) all.push_back(id);
  return all;
}

void LoadedSnapshots::drop(const SnapshotId& id) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(id);
}

void LoadedSnapshots::drop_unused(bool all) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_,
                [&](const auto& entry) { return all || entry.second.kept_until.passed(); });
}

void LoadedSnapshots::drop_those_of(const SandboxId& source) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.source == source; });
}

/// A search visits hundreds in a minute, and each may be the last holder of a whole image. What
/// running sandboxes have is found without them.
void LoadedSnapshots::keep_few_checkpoints() {
  constexpr std::size_t kMost = 8;
  std::multimap<Clock::time_point, SnapshotId> by_age;
  for (const auto& [id, entry] : entries_) {
    if (!entry.is_bake) by_age.emplace(entry.kept_until.end(), id);
  }
  if (by_age.size() > kMost) entries_.erase(by_age.begin()->second);
}

}  // namespace unclone::service
