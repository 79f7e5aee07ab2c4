#include "service/state/named_locks.h"

namespace unclone::service {

Result<NamedLocks::Guard> NamedLocks::take(const std::string& name, Deadline deadline) {
  constexpr int kLongestLine = 64;
  std::unique_lock lock(mutex_);
  Line& line = lines_[name];
  if (++line.members <= kLongestLine &&
      freed_.wait_until(lock, deadline.end(), [&] { return !line.taken; })) {
    line.taken = true;
    return Guard(this, [name](NamedLocks* locks) { locks->leave(name, true); });
  }
  lock.unlock();
  leave(name, false);
  return fail(Fault::busy, "other operations are under way on {}", name);
}

void NamedLocks::leave(const std::string& name, bool had_lock) {
  const std::scoped_lock lock(mutex_);
  Line& line = lines_[name];
  if (had_lock) line.taken = false;
  if (--line.members == 0) lines_.erase(name);
  freed_.notify_all();
}

}  // namespace unclone::service
