// Jobs that block, each on a thread of its own, so that one which hangs holds up no other.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "base/deadline.h"

namespace unclone {

class Tasks {
 public:
  explicit Tasks(std::size_t most) : most_(most) {}
  Tasks(const Tasks&) = delete;
  Tasks& operator=(const Tasks&) = delete;
  ~Tasks() { wait(Deadline::never()); }

  /// False if as many are running as may.
  bool start(std::function<void()> job);
  /// No more may start.
  void close();
  /// Returns when none is running, or at the deadline.
  void wait(Deadline deadline);

 private:
  void note_end();

  std::size_t most_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::size_t running_ = 0;
};

}  // namespace unclone
