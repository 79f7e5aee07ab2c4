// One at a time for each name. A sandbox changes its state only while its lock is held.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "base/deadline.h"
#include "base/result.h"
#include "service/state/instance.h"

namespace unclone::service {

class NamedLocks {
 public:
  /// The lock ends when this is dropped.
  using Guard = std::unique_ptr<NamedLocks, std::function<void(NamedLocks*)>>;

  /// Fails with Fault::busy at the deadline, or at once if too many are already waiting.
  Result<Guard> take(const std::string& name, Deadline deadline = 2min);

 private:
  struct Line {
    bool taken = false;
    int members = 0;
  };

  void leave(const std::string& name, bool had_lock);

  std::mutex mutex_;
  std::condition_variable freed_;
  std::map<std::string, Line> lines_;
};

}  // namespace unclone::service
