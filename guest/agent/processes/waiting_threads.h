// Threads that wait for a file system's server when the workload is frozen, and the server with it.
// They cannot freeze before they have their answer, and if they were simply let run, they would ask
// again. So each is held as it comes back, while the others run on a little.
#pragma once

#include <map>

#include "base/deadline.h"
#include "inspect/threads.h"

namespace unclone::agent {

class WaitingThreads {
 public:
  /// How long the workload should now run. Nothing if no thread may be waiting for a server.
  std::optional<Milliseconds> hold();
  /// Returns whether any was held.
  bool let_go();

 private:
  std::map<pid_t, inspect::HeldThread> held_;
  int turns_ = 0;
};

/// Says which process keeps the workload from freezing.
Failure stuck_in_kernel();

}  // namespace unclone::agent
