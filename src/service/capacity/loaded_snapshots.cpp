#include "service/capacity/loaded_snapshots.h"

namespace unclone::service {

Result<std::shared_ptr<const snapshots::Snapshot>> LoadedSnapshots::get(
    const catalog::SnapshotRecord& record) {
  const Milliseconds keep = record.occasion == catalog::Occasion::bake ? 15min : 1min;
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
  entries_.emplace(record.id(), Entry{snapshot, keep});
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

std::uint64_t LoadedSnapshots::patch_bytes() {
  const std::scoped_lock lock(mutex_);
  std::uint64_t total = 0;
  for (const auto& [id, entry] : entries_) total += entry.snapshot->patch.space();
  return total;
}

}  // namespace unclone::service
