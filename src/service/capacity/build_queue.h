// The builds that a host has taken on, and whose turn it is to run.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "base/progress.h"
#include "base/result.h"

namespace unclone::service {

inline constexpr std::size_t kMostRunningBuilds = 8;
inline constexpr std::size_t kMostRunningBuildsOfATenant = 2;
/// With those that wait.
inline constexpr std::size_t kMostBuilds = 512;
inline constexpr std::size_t kMostBuildsOfATenant = 128;

/// A free turn goes to the tenant with the fewest builds running, and among equals to the one who
/// has gone longest without. A tenant's builds start in their order, but those of one name never
/// run together, so that the later finds the earlier's steps in the cache. Any thread may use it.
class BuildQueue {
 public:
  /// Lasts until it is dropped.
  using Turn = std::shared_ptr<void>;

  /// One build, from its request to its end.
  class Place {
   public:
    Place(BuildQueue& queue, std::string tenant) : queue_(&queue), tenant_(std::move(tenant)) {}
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();

    const std::string& tenant() const { return tenant_; }
    /// Counts more of its upload: bytes on the disk, and bytes in memory.
    Result<void> hold(std::uint64_t disk, std::uint64_t memory);
    /// `name` is the template's. Null if `stop` was requested first.
    Turn wait_for_turn(const std::string& name, const std::stop_token& stop,
                       const Progress& progress);

   private:
    friend BuildQueue;

    BuildQueue* queue_;
    std::string tenant_;
    std::string name_;
    std::uint64_t disk_ = 0;
    std::uint64_t memory_ = 0;
  };

  /// The uploads of a tenant's builds may hold that much together.
  BuildQueue(std::uint64_t most_disk, std::uint64_t most_memory)
      : most_disk_(most_disk), most_memory_(most_memory) {}

  /// Refuses with Fault::busy if the tenant or the host has as many builds as it may.
  Result<std::shared_ptr<Place>> join(const std::string& tenant);

 private:
  struct Share {
    std::size_t builds = 0;
    std::uint64_t disk = 0;
    std::uint64_t memory = 0;
    /// The number of its last turn among all.
    std::uint64_t last_turn = 0;
  };

  const Place* next() const;
  std::size_t count_ahead(const Place& place) const;

  const std::uint64_t most_disk_;
  const std::uint64_t most_memory_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, Share> shares_;
  std::size_t builds_ = 0;
  std::uint64_t turns_ = 0;
  std::list<const Place*> waiting_;
  std::list<const Place*> running_;
};

}  // namespace unclone::service
