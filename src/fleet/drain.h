// Emptying a node.
#pragma once

#include "base/result.h"
#include "fleet/local_node.h"

namespace unclone::fleet {

struct Drained {
  std::size_t moved = 0;
  /// No other node could take them.
  std::size_t parked = 0;
};

/// From now on the node starts no sandbox. It parks those that it has, and asks others to resume
/// them. If one cannot be parked, it goes on with the rest and then fails.
Result<Drained> drain(const LocalNode& self);
/// Refuses while a drain is under way.
Result<void> end_drain(const LocalNode& self);

}  // namespace unclone::fleet
