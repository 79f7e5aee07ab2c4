// Watches the fleet's leases, and ends those that are no longer renewed.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <thread>

#include "base/deadline.h"
#include "catalog/leases.h"

namespace unclone::fleet {

struct Node : catalog::LeaseRecord {
  /// It has renewed its lease in time, and has not been found unreachable since.
  bool alive = true;
};

class LeaseMonitor {
 public:
  using LossListener = std::function<void(const Node&, std::span<const catalog::SandboxRecord>)>;

  /// `own` is the fencing number of this process's lease.
  LeaseMonitor(catalog::Database& database, std::int64_t own) : database_(&database), own_(own) {}

  /// From now on it looks by itself.
  void start(Milliseconds period);
  /// Without a listener, it leaves the leases of nodes to others. Once this has returned, the
  /// earlier listener is not called.
  void on_node_lost(LossListener listener);
  Result<void> look();

  /// As last seen, oldest first.
  std::vector<Node> nodes();
  /// It looks again for one that it has not seen.
  Result<std::optional<Node>> find(const std::function<bool(const Node&)>& is_it);

  // Both hold until the node's next renewal.
  void note_unreachable(std::int64_t fence);
  void note_memory_taken(std::int64_t fence, std::uint64_t bytes);

 private:
  struct Sighting {
    Node node;
    Clock::time_point silent_since;
  };

  bool was_up_until(Clock::time_point now, std::span<const catalog::LeaseRecord> leases) const;
  void end_silent_leases();

  catalog::Database* database_;
  std::int64_t own_;
  std::mutex looking_;
  std::mutex mutex_;
  std::map<std::int64_t, Sighting> sightings_;
  /// Empty after a look that failed.
  std::optional<Clock::time_point> last_look_;
  std::mutex listening_;
  LossListener listener_;
  std::jthread thread_;
};

}  // namespace unclone::fleet
