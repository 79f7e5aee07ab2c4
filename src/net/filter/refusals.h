// Tells of one link's refused connections, but not so often that a guest could flood the events.
#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "base/deadline.h"

namespace unclone::net {

/// Any thread may use it.
class Refusals {
 public:
  using Listener = std::function<void(const std::string&)>;

  void set_listener(Listener listener) {
    const std::scoped_lock lock(mutex_);
    listener_ = std::move(listener);
  }

  /// In each 10 s it passes on up to 20 different ones.
  void tell(const std::string& refusal) {
    constexpr std::size_t kMost = 20;
    std::unique_lock lock(mutex_);
    if (period_.passed()) {
      period_ = 10s;
      told_.clear();
    }
    if (!listener_ || told_.size() == kMost || !told_.insert(refusal).second) return;
    const Listener listener = listener_;
    lock.unlock();
    listener(refusal);
  }

 private:
  std::mutex mutex_;
  Listener listener_;
  Deadline period_ = 0s;
  std::set<std::string> told_;
};

}  // namespace unclone::net
