// Snapshots at rest in the store, and the memory images that are in use.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "catalog/snapshots.h"
#include "config/settings.h"
#include "snapshots/delta_storage.h"
#include "snapshots/snapshot.h"
#include "store/store.h"

namespace unclone::snapshots {

/// What one pass over several snapshots has checked so far, and does not read again.
struct Sound {
  /// Memory images and layers.
  std::set<std::string> names;
  store::SoundChunks chunks;
};

class SnapshotStorage {
 public:
  SnapshotStorage(store::Store store, config::Settings settings)
      : deltas(store), store_(std::move(store)), settings_(std::move(settings)) {}

  const store::Store& store() const { return store_; }

  /// Stores the snapshot under its record, and its image and deltas if they are not yet stored.
  /// Returns the bytes written.
  Result<std::uint64_t> save(const Snapshot& snapshot, const catalog::SnapshotRecord& record);

  /// Every byte is checked before it can be read. A memory image that is already in use is shared,
  /// and not read again. One that is streamed may still be arriving when this returns.
  Result<Snapshot> load(const catalog::SnapshotRecord& record);
  /// The same without its memory and devices.
  Result<Snapshot> load_disk(const catalog::SnapshotRecord& record);

  /// Refuses a record that differs from the one that is sealed with the snapshot, unless only by
  /// lower limits. Every load does this too.
  Result<void> check_record(const catalog::SnapshotRecord& record) const;
  /// Seals the record anew, after a change of its limits. Sweeps must be held off.
  Result<void> reseal(const catalog::SnapshotRecord& record) const;

  /// Reads and checks a stored snapshot and its memory image.
  Result<void> verify(const catalog::SnapshotRecord& record, Sound& sound);

  /// Makes known an image that came by another way. If one of that ID is in use, it is returned.
  std::shared_ptr<const MemoryImage> share(std::shared_ptr<const MemoryImage> image);

  std::vector<MemoryId> images_in_use();
  /// The host memory of all the images that are in use.
  std::uint64_t resident_images();

  /// Removes every object that is neither named nor being streamed, and frees what only those
  /// needed.
  Result<void> keep_only(std::set<std::string> names);

  DeltaStorage deltas;

 private:
  struct Slot {
    /// Held while the image is read or written, which must not delay those who only count it.
    std::mutex loading;
    /// Guarded by mutex_.
    std::weak_ptr<const MemoryImage> image;
  };

  Result<store::ObjectReader> open(const catalog::SnapshotRecord& record) const;
  Result<void> load_disk_deltas(Snapshot& snapshot);
  Result<Snapshot> read(const catalog::SnapshotRecord& record);
  Result<std::shared_ptr<const MemoryImage>> load_memory(const MemoryId& id, bool whole);
  Result<std::uint64_t> put_memory(const MemoryImage& memory, const std::string& tenant);
  Result<void> verify_memory(const catalog::SnapshotRecord& record, store::SoundChunks& sound);
  std::shared_ptr<Slot> slot_for(const MemoryId& id);
  std::shared_ptr<const MemoryImage> in_use(const Slot& slot);

  store::Store store_;
  config::Settings settings_;
  std::mutex mutex_;
  std::map<MemoryId, std::shared_ptr<Slot>> slots_;
};

}  // namespace unclone::snapshots
