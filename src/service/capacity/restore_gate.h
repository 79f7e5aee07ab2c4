// Lets only a few restores run at once: more would slow each other until their renewals time out.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "base/deadline.h"

namespace unclone::service {

/// A restore counts for a few seconds at most, so a guest that stalls its own keeps no other
/// waiting.
class RestoreGate {
 public:
  explicit RestoreGate(std::size_t width) : width_(width) {}

  std::size_t width() const { return width_; }

  /// Waits for room, and then runs `restore`.
  template <class Restore>
  auto pass(const Restore& restore) {
    const auto entry = enter();
    auto outcome = restore();
    leave(entry);
    return outcome;
  }

 private:
  using Entry = std::list<Deadline>::iterator;

  Entry enter();
  void leave(Entry entry);

  const std::size_t width_;
  std::mutex mutex_;
  std::condition_variable left_;
  /// When each stops counting, soonest first.
  std::list<Deadline> inside_;
};

}  // namespace unclone::service
