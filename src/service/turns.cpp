#include "service/turns.h"

namespace unclone::service {

Result<Turns::Turn> Turns::take(const std::string& name, Deadline deadline) {
  constexpr int kLongestLine = 64;
  std::unique_lock lock(mutex_);
  Line& line = lines_[name];
  if (++line.members <= kLongestLine &&
      freed_.wait_until(lock, deadline.end(), [&] { return !line.taken; })) {
    line.taken = true;
    return Turn(this, [name](Turns* turns) { turns->leave(name, true); });
  }
  lock.unlock();
  leave(name, false);
  return fail(Fault::busy, "other operations are under way on {}", name);
}

void Turns::leave(const std::string& name, bool had_turn) {
  const std::scoped_lock lock(mutex_);
  Line& line = lines_[name];
  if (had_turn) line.taken = false;
  if (--line.members == 0) lines_.erase(name);
  freed_.notify_all();
}

}  // namespace unclone::service
