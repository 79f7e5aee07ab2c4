// Reading programs while they still run, so that a look at the frozen workload has little to learn.
// It only saves time: that look learns whatever this has missed.
#pragma once

#include "base/deadline.h"
#include "renew/census.h"

namespace unclone::renew {

class Study {
 public:
  /// One process for each program, or set of libraries, that this has not chosen before.
  Census choose(Census everyone);

  static void read(const Census& chosen, Deadline deadline);

 private:
  std::set<std::pair<Path, std::uint64_t>> chosen_;
};

}  // namespace unclone::renew
