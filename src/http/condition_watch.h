// Cuts off the requests under way whose senders would no longer be let in.
#pragma once

#include <mutex>
#include <thread>

#include "http/message.h"

namespace unclone::http {

/// It asks once a second, as another node of a fleet may have made the change. A condition that
/// cannot be checked for half a minute counts as broken. Any thread may use it.
class ConditionWatch {
 public:
  ConditionWatch();

  /// Lasts until `request` has expired. `cut` is called on the watch's thread.
  void add(Condition condition, std::weak_ptr<void> request, std::function<void()> cut);

 private:
  struct Dependant {
    std::weak_ptr<void> request;
    std::function<void()> cut;
  };
  struct Watched {
    std::function<Result<bool>()> holds;
    Clock::time_point last_held;
    std::vector<Dependant> dependants;
  };

  void check_all();

  std::mutex mutex_;
  std::map<std::string, Watched> watched_;
  std::jthread thread_;
};

}  // namespace unclone::http
