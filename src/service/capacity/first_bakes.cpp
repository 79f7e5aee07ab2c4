#include "service/capacity/first_bakes.h"

namespace unclone::service {

std::optional<FirstBakes::Outcome> FirstBakes::wait_for(const std::string& key,
                                                        std::function<Outcome()> bake,
                                                        Deadline deadline,
                                                        const Progress& watcher) {
  std::unique_lock lock(mutex_);
  std::erase_if(jobs_, [](const auto& entry) { return entry.second->kept_until.passed(); });
  if (!jobs_.contains(key)) {
    const auto job = std::make_shared<Job>();
    const bool started = threads_.start([this, job, bake = std::move(bake)] {
      this_threads_progress() = [&](Tell kind, std::string_view text) {
        const std::scoped_lock telling(mutex_);
        if (kind == Tell::step) job->step = text;
        for (const Progress& told : job->watchers)
          if (told) told(kind, text);
      };
      const Outcome outcome = bake();
      const std::scoped_lock ending(mutex_);
      // Later than that, whoever was told to try again has given up, and the cause may be gone.
      job->kept_until = outcome ? 0min : 5min;
      job->outcome = outcome;
      ended_.notify_all();
    });
    if (!started)
      return Outcome(fail(Fault::busy, "the host has {} bakes under way; try again", kMost));
    jobs_.emplace(key, job);
  }
  const std::shared_ptr<Job> awaited = jobs_.at(key);
  if (watcher && !awaited->step.empty()) watcher(Tell::step, awaited->step);
  const auto watching = awaited->watchers.insert(awaited->watchers.end(), watcher);
  if (ended_.wait_until(lock, deadline.end(), [&] { return awaited->outcome.has_value(); }))
    awaited->kept_until = 0s;
  awaited->watchers.erase(watching);
  return awaited->outcome;
}

}  // namespace unclone::service
