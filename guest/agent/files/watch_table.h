// The watches of the present conversation, and the calls that wait on them.
#pragma once

#include "agent/files/watch.h"
#include "agent/files/workers.h"
#include "agent/port.h"

namespace unclone::agent {

class WatchTable {
 public:
  static constexpr std::size_t kMostWatches = 64;

  Result<wire::WatchId> add(std::shared_ptr<Watch> watch);
  /// Answered by a later `advance`.
  void read(std::uint32_t call, wire::WatchId id, Port& port);
  void stop(wire::WatchId id, Port& port);

  void watch(std::vector<pollfd>& fds) const;
  void advance(FileWorkers& workers, Port& port);

 private:
  struct Entry {
    std::shared_ptr<Watch> watch;
    std::optional<std::uint32_t> call;
    /// A worker has the watch, to take its changes.
    bool is_lent = false;
  };

  void deliver(std::uint32_t id, const wire::Changes& changes, Port& port);

  std::map<std::uint32_t, Entry> entries_;
  std::uint32_t last_id_ = 0;
};

}  // namespace unclone::agent
