#include "service/capacity/restore_gate.h"

#include <iterator>

namespace unclone::service {

RestoreGate::Entry RestoreGate::enter() {
  std::unique_lock lock(mutex_);
  while (inside_.size() >= width_) {
    const Deadline next_room = *std::prev(inside_.end(), static_cast<std::ptrdiff_t>(width_));
    if (next_room.passed()) break;
    left_.wait_until(lock, next_room.end());
  }
  return inside_.emplace(inside_.end(), 3s);
}

void RestoreGate::leave(Entry entry) {
  const std::scoped_lock lock(mutex_);
  inside_.erase(entry);
  left_.notify_one();
}

}  // namespace unclone::service
