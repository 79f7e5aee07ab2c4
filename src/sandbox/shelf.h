// Snapshots at rest: how one is laid out in the store, and how it comes back.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "sandbox/snapshot.h"
#include "store/store.h"

namespace unclone::sandbox {

class Shelf {
 public:
  /// Loaded disks get nameless files in a folder under `work`.
  Shelf(store::Store store, Path work) : store_(std::move(store)), work_(std::move(work)) {}

  /// Stores the snapshot, and its memory image if that is not yet stored.
  Result<void> save(const Snapshot& snapshot);
  /// Checks every byte. A memory image that is already in use is shared, and not read again.
  Result<Snapshot> load(const SnapshotId& id);

  /// Reads and checks a stored snapshot and its memory image, and keeps nothing.
  Result<void> verify(const catalog::Manifest& manifest) const;
  /// Makes known an image that came by another way. If one of that ID is in use, it is returned.
  std::shared_ptr<const MemoryImage> share(std::shared_ptr<const MemoryImage> image);
  /// The host memory of all the images that are in use.
  std::uint64_t resident_images();

  Secret derive_key(std::string_view purpose) const { return store_.derive_key(purpose); }

  /// Removes every object that is not named.
  Result<void> keep_only(const std::set<std::string>& names) const;

 private:
  struct Slot {
    /// Held while the image is read or written, which must not delay those who only count it.
    std::mutex loading;
    /// Guarded by mutex_.
    std::weak_ptr<const MemoryImage> image;
  };

  Result<Snapshot> read(const SnapshotId& id);
  Result<std::shared_ptr<const MemoryImage>> load_memory(const MemoryId& id);
  std::shared_ptr<Slot> slot_for(const MemoryId& id);

  store::Store store_;
  Path work_;
  std::mutex mutex_;
  std::map<MemoryId, std::shared_ptr<Slot>> slots_;
};

}  // namespace unclone::sandbox
