#include "service/background/chores.h"

#include "base/text/text.h"
#include "base/text/units.h"

namespace unclone::service {

void Chores::start(const std::string& name, std::function<Result<void>()> chore) {
  constexpr Milliseconds kLongestPause = 1min;
  const std::scoped_lock lock(mutex_);
  std::erase_if(setbacks_, [&](const auto& entry) {
    return entry.second.until.end() + 2 * kLongestPause < Clock::now();
  });
  const auto setback = setbacks_.find(name);
  if (under_way_.contains(name) || (setback != setbacks_.end() && !setback->second.until.passed()))
    return;
  const bool started = chores_.start([this, name, kLongestPause, chore = std::move(chore)] {
    const Result<void> outcome = chore();
    const std::scoped_lock ending(mutex_);
    under_way_.erase(name);
    if (outcome || outcome.error().fault == Fault::not_found) {
      setbacks_.erase(name);
      return;
    }
    Setback& again = setbacks_[name];
    again.pause = std::min(2 * again.pause, kLongestPause);
    again.until = again.pause;
    progress_(Tell::step,
              fmt::format("{} failed, and will be tried again in {}: {}", name,
                          format_duration(again.pause), first_line(outcome.error().message)));
  });
  if (started) under_way_.insert(name);
}

}  // namespace unclone::service
