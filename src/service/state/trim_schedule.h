// When to look for the blocks that one guest has freed. A guest that writes nothing is left asleep.
#pragma once

#include <atomic>

#include "base/deadline.h"

namespace unclone::service {

/// Any thread may use it.
struct TrimSchedule {
  /// A guest's journal commits as often.
  static constexpr Milliseconds kShortestRest = 5s;

  std::atomic<Deadline> next{kShortestRest};
  /// From its disk's usage, as of the last look.
  std::atomic<std::uint64_t> writes = 0;
  std::atomic<std::uint64_t> sealed_alone = 0;
};

}  // namespace unclone::service
