#include "http/condition_watch.h"

#include "base/process/repeating.h"

namespace unclone::http {

ConditionWatch::ConditionWatch() : thread_(repeat(1s, [this] { check_all(); })) {}

void ConditionWatch::add(Condition condition, std::weak_ptr<void> request,
                         std::function<void()> cut) {
  const std::scoped_lock lock(mutex_);
  Watched& watched = watched_[condition.name];
  watched.holds = std::move(condition.holds);
  watched.last_held = Clock::now();
  watched.dependants.push_back({std::move(request), std::move(cut)});
}

void ConditionWatch::check_all() {
  constexpr Milliseconds kLongestDoubt = 30s;
  // Each that fails to answer may take a timeout to do so, so the first ends the asking.
  bool answering = true;
  std::unique_lock lock(mutex_);
  // Only this thread erases, so the iterator outlasts the moments without the lock.
  for (auto next = watched_.begin(); next != watched_.end();) {
    Watched& watched = next->second;
    std::erase_if(watched.dependants, [](const Dependant& one) { return one.request.expired(); });
    bool keep = !watched.dependants.empty();
    if (keep && answering) {
      const auto holds = watched.holds;
      const Clock::time_point asked = Clock::now();
      lock.unlock();
      const Result<bool> answer = holds();
      lock.lock();
      answering = answer.has_value();
      // A request that was let in meanwhile knows better, until the next round.
      keep = answer.value_or(true) || watched.last_held > asked;
      if (answering) watched.last_held = Clock::now();
    }
    if (keep && Clock::now() - watched.last_held < kLongestDoubt) {
      ++next;
      continue;
    }
    for (const Dependant& dependant : watched.dependants) dependant.cut();
    next = watched_.erase(next);
  }
}

}  // namespace unclone::http
