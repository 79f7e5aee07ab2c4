#include "fleet/lease.h"

#include <ctime>

#include "base/process/repeating.h"

namespace unclone::fleet {

std::int64_t uptime_ms() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000);
}

Result<std::unique_ptr<Lease>> Lease::take(catalog::PostgresSettings settings,
                                           Milliseconds length) {
  settings.connections = 1;
  settings.patience = std::max<Milliseconds>(length / 2, 2s);
  std::unique_ptr<Lease> lease(new Lease(std::move(settings), length));
  lease->until_ = uptime_ms() + length.count();
  lease->fence_ = TRY(catalog::take_lease(lease->database_, length.count()));
  lease->thread_ = repeat(lease->period(), [own = lease.get()] { own->renew(); });
  return lease;
}

Lease::~Lease() {
  if (!is_a_nodes_ && fence_ != 0) best_effort(give_up());
}

Result<void> Lease::check() const {
  if (uptime_ms() < until_) return {};
  return fail(Fault::unavailable, "this node cannot renew its lease in the fleet's database");
}

Result<void> Lease::become_node(const std::string& home, const catalog::NodeTraits& traits) {
  is_a_nodes_ = true;
  database_.act_under(fence_);
  return catalog::become_node(database_, fence_, home, traits);
}

void Lease::report(catalog::NodeLoad load) {
  const std::scoped_lock lock(mutex_);
  load_ = std::move(load);
}

void Lease::listen(Listener listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
  listener_.renewed(until_);
}

void Lease::renew() {
  std::unique_lock lock(mutex_);
  const catalog::NodeLoad load = load_;
  lock.unlock();
  const std::int64_t sent = uptime_ms();
  const Result<bool> stands = catalog::renew_lease(database_, fence_, load);
  if (!stands) return;
  lock.lock();
  until_ = *stands ? sent + length_.count() : 0;
  if (listener_.renewed) listener_.renewed(until_);
  if (!*stands && listener_.ended) std::exchange(listener_.ended, nullptr)();
}

void Lease::stop_renewing() {
  thread_ = {};
  until_ = 0;
  if (listener_.renewed) listener_.renewed(0);
}

Result<void> Lease::give_up() {
  stop_renewing();
  for (const catalog::LeaseRecord& lease : TRY(catalog::all_leases(database_))) {
    if (lease.fence == fence_) TRY(catalog::end_lease(database_, lease));
  }
  return {};
}

}  // namespace unclone::fleet
