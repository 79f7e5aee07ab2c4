// Background jobs by name, each on a thread of its own. One that fails is tried less and less
// often.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "base/process/tasks.h"
#include "base/progress.h"
#include "base/result.h"

namespace unclone::service {

/// Any thread may use it.
class Chores {
 public:
  explicit Chores(Progress progress) : progress_(std::move(progress)) {}

  /// Does nothing while a chore of the same name is under way, or has lately failed.
  void start(const std::string& name, std::function<Result<void>()> chore);
  void wait(Deadline deadline) { chores_.wait(deadline); }

 private:
  struct Setback {
    Milliseconds pause = 500ms;
    Deadline until = 0s;
  };

  const Progress progress_;
  std::mutex mutex_;
  std::set<std::string> under_way_;
  std::map<std::string, Setback> setbacks_;
  Tasks chores_{256};
};

}  // namespace unclone::service
