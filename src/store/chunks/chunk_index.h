// Where the chunks of all present objects lie. It is built from their manifests and kept in memory.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "store/back_ends/back_end.h"
#include "store/format.h"

namespace unclone::store {

struct Location {
  Pack pack;
  Extent stored;
};

/// It may lack what other processes have stored, and know objects that they have removed. See
/// survey.h for why that is safe.
class ChunkIndex {
 public:
  struct Known {
    /// Of its manifest's file.
    std::string version;
    std::shared_ptr<const Inventory> inventory;
    /// The version was noted after a write, so it may be that of a rival's manifest.
    bool is_own = false;
    /// Its manifest and packs were lately seen.
    Deadline trusted_until = 0s;
  };
  struct Census {
    std::map<std::string, std::shared_ptr<const Inventory>> objects;
    /// For each pack that is needed, how many of its bytes are.
    std::map<std::string, std::uint64_t> live_bytes;
    std::vector<std::string> unreadable;
  };
  using Load = std::function<Result<Inventory>(const std::string& name)>;

  /// Costs a listing, and a read of each manifest that is new or has changed. Without `load` those
  /// are only forgotten.
  Result<Census> refresh(BackEnd& back_end, std::size_t lanes, const Load& load);
  std::vector<Location> find(const std::string& chunk_name) const;
  std::size_t object_count() const;

  std::optional<Known> find_object(const std::string& name) const;
  void note(const std::string& name, Known known);
  void forget(const std::string& name);

 private:
  struct PackUse {
    Pack pack;
    std::uint64_t live_bytes = 0;
  };
  struct Copy {
    PackUse* use;
    Extent stored;
    std::size_t users;
  };

  void replace(const std::string& name, Known known);
  void count(const Inventory& inventory, bool present);

  std::mutex refreshing_;
  mutable std::mutex mutex_;
  std::map<std::string, Known> objects_;
  std::map<std::string, PackUse> packs_;
  std::unordered_multimap<std::string, Copy> copies_;
};

}  // namespace unclone::store
