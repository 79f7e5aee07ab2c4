#include "service/capacity/first_bakes.h"

namespace unclone::service {

std::optional<FirstBakes::Outcome> FirstBakes::wait_for(const std::string& key,
                                                        std::function<Outcome()> bake,
                                                        Deadline deadline) {
  std::unique_lock lock(mutex_);
  std::erase_if(jobs_, [](const auto& entry) { return entry.second->kept_until.passed(); });
  if (!jobs_.contains(key)) {
    const auto job = std::make_shared<Job>();
    const bool started = threads_.start([this, job, bake = std::move(bake)] {
      const Outcome outcome = bake();
      const std::scoped_lock ending(mutex_);
      // Later than that, whoever was told to try again has given up, and the cause may be gone.
      *job = {outcome, outcome ? 0min : 5min};
      ended_.notify_all();
    });
    if (!started)
      return Outcome(fail(Fault::busy, "the host has {} bakes under way; try again", kMost));
    jobs_.emplace(key, job);
  }
  const std::shared_ptr<Job> awaited = jobs_.at(key);
  if (ended_.wait_until(lock, deadline.end(), [&] { return awaited->outcome.has_value(); }))
    awaited->kept_until = 0s;
  return awaited->outcome;
}

}  // namespace unclone::service
