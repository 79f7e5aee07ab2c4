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

/// Another process's collection makes it stale. So it is refreshed at the start of each `put` and
/// collection, during which no other collection can run.
class ChunkIndex {
 public:
  struct Census {
    std::map<std::string, std::shared_ptr<const Inventory>> objects;
    /// For each pack that is needed, how many of its bytes are.
    std::map<std::string, std::uint64_t> live_bytes;
    std::vector<std::string> unreadable;
  };

  /// Costs a listing, and a read of each manifest that is new or has changed.
  Result<void> refresh(BackEnd& back_end, std::size_t lanes,
                       const std::function<Result<Inventory>(const std::string& name)>& load);
  std::vector<Location> find(const std::string& chunk_name) const;
  Census census() const;

 private:
  struct Known {
    std::string version;
    std::shared_ptr<const Inventory> inventory;
  };
  struct PackUse {
    Pack pack;
    std::uint64_t live_bytes = 0;
  };
  struct Copy {
    PackUse* use;
    Extent stored;
    std::size_t users;
  };

  void count(const Inventory& inventory, bool present);

  std::mutex refreshing_;
  mutable std::mutex mutex_;
  std::map<std::string, Known> objects_;
  std::vector<std::string> unreadable_;
  std::map<std::string, PackUse> packs_;
  std::unordered_multimap<std::string, Copy> copies_;
};

}  // namespace unclone::store
