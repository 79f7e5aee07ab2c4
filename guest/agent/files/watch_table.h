// The watches of the present conversation, and the calls that wait on them.
#pragma once

#include "agent/files/watch.h"
#include "agent/port.h"

namespace unclone::agent {

class WatchTable {
 public:
  static constexpr std::size_t kMostWatches = 64;

  Result<wire::WatchId> start(const wire::StartWatch& request);
  /// Answered by a later `advance`.
  void read(std::uint32_t call, wire::WatchId id, Port& port);
  void stop(wire::WatchId id, Port& port);

  void watch(std::vector<pollfd>& fds) const;
  void advance(Port& port);

 private:
  struct Entry {
    Watch watch;
    std::optional<std::uint32_t> call;
  };

  std::map<std::uint32_t, Entry> entries_;
  std::uint32_t last_id_ = 0;
};

}  // namespace unclone::agent
