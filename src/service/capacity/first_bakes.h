// Bakes that go on after the create that asked for them has stopped waiting.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "base/process/tasks.h"
#include "base/progress.h"
#include "catalog/snapshots.h"

namespace unclone::service {

/// Any thread may use it.
class FirstBakes {
 public:
  using Outcome = Result<std::vector<catalog::SnapshotRecord>>;

  /// Runs `bake` on a thread of its own, unless one of that key is under way. Empty if it is not
  /// over by the deadline. A failure that nobody waited for is the next caller's answer.
  /// `watcher`, if there is one, hears the bake's progress meanwhile, from its present step on.
  std::optional<Outcome> wait_for(const std::string& key, std::function<Outcome()> bake,
                                  Deadline deadline, const Progress& watcher);

 private:
  static constexpr std::size_t kMost = 64;

  struct Job {
    std::optional<Outcome> outcome;
    Deadline kept_until = Deadline::never();
    std::string step;
    std::list<Progress> watchers;
  };

  std::mutex mutex_;
  std::condition_variable ended_;
  std::map<std::string, std::shared_ptr<Job>> jobs_;
  Tasks threads_{kMost};
};

}  // namespace unclone::service
