// What a daemon has beyond a single host's, as a node of a fleet.
#pragma once

#include <atomic>

#include "sandbox/fleet/lookout.h"
#include "sandbox/fleet/warden.h"

namespace unclone::service {

using sandbox::Node;

/// Calls to other nodes, which take them as their owner's.
class Peers {
 public:
  Peers() = default;
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  virtual ~Peers() = default;

  /// Blocks. The other node's error keeps its kind.
  virtual Result<void> ask(const Node& node, std::string_view method, const std::string& target,
                           std::string body) = 0;
};

inline Failure not_in_a_fleet() {
  return fail(Fault::conflict, "this daemon is a single host, and no node of a fleet");
}

struct NodeRole {
  const catalog::NodeTraits traits;
  const sandbox::Warden warden;
  Peers* const peers;
  /// It starts no sandbox.
  std::atomic<bool> draining = false;
  std::mutex exchanging_events;
};

}  // namespace unclone::service
