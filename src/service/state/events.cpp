#include "service/state/events.h"

#include <nlohmann/json.hpp>

#include "base/text/units.h"

namespace unclone::service {

std::string to_json(const Event& event) {
  nlohmann::ordered_json json = {{"id", event.id},
                                 {"time", format_time(event.time)},
                                 {"type", event.type},
                                 {"ok", event.ok},
                                 {"tenant", event.tenant}};
  if (!event.sandbox.text.empty()) json["sandbox"] = event.sandbox.text;
  if (!event.snapshot.text.empty()) json["snapshot"] = event.snapshot.text;
  json["detail"] = event.detail;
  if (event.took) json["took_ms"] = std::chrono::duration<double, std::milli>(*event.took).count();
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void Events::publish(Event event) {
  std::unique_lock lock(mutex_);
  event.time = wall_clock_ms();
  if (is_shared_) {
    if (unsent_.size() < kKept) unsent_.push_back(event);
    lock.unlock();
  } else {
    event.id = last_id_ + 1;
    keep(event, std::move(lock));
  }
  metrics_->count_event(event.type, event.ok, event.took);
  log_(event);
}

void Events::keep(Event event, std::unique_lock<std::mutex> lock) {
  last_id_ = event.id;
  kept_.push_back(std::move(event));
  if (kept_.size() > kKept) kept_.pop_front();
  const auto waiters = std::exchange(waiters_, {});
  lock.unlock();
  for (const auto& [waiter, wake] : waiters) wake();
}

std::vector<Event> Events::unsent() {
  constexpr std::ptrdiff_t kBatch = 2000;
  const std::scoped_lock lock(mutex_);
  return {unsent_.begin(), unsent_.begin() + std::min(kBatch, std::ssize(unsent_))};
}

void Events::note_sent(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  unsent_.erase(unsent_.begin(), unsent_.begin() + static_cast<std::ptrdiff_t>(count));
}

void Events::receive(Event event) {
  keep(std::move(event), std::unique_lock(mutex_));
}

std::uint64_t Events::last_id() {
  const std::scoped_lock lock(mutex_);
  return last_id_;
}

bool Events::has_waiters() {
  const std::scoped_lock lock(mutex_);
  return !waiters_.empty();
}

std::vector<Event> Events::after(std::uint64_t id) {
  constexpr std::ptrdiff_t kBatch = 256;
  const std::scoped_lock lock(mutex_);
  const auto first = std::ranges::upper_bound(kept_, id, {}, &Event::id);
  return {first, first + std::min(kBatch, kept_.end() - first)};
}

void Events::await(const void* waiter, std::uint64_t id, std::function<void()> wake) {
  std::unique_lock lock(mutex_);
  if (last_id_ <= id) {
    waiters_[waiter] = std::move(wake);
    return;
  }
  lock.unlock();
  wake();
}

void Events::cancel(const void* waiter) {
  const std::scoped_lock lock(mutex_);
  waiters_.erase(waiter);
}

Result<void> Events::tell_policy(const SandboxRecord& sandbox, const SnapshotId& snapshot,
                                 Result<void> outcome) {
  if (outcome || outcome.error().fault == Fault::refused ||
      outcome.error().fault == Fault::over_quota) {
    publish(
        Event{"policy", sandbox.tenant, sandbox.id, snapshot, true, outcome ? "allowed" : "refused"}
            .of(outcome));
  }
  return outcome;
}

void Events::tell_renewal(const SandboxRecord& sandbox, const SnapshotId& snapshot,
                          const catalog::RenewalRecord& renewal) {
  const bool ok = renewal.failure.empty();
  publish({"renewal", sandbox.tenant, sandbox.id, snapshot, ok,
           ok ? join(renewal.steps, ", ") : renewal.failure, Milliseconds(renewal.took_ms)});
}

void Events::tell_state(const SandboxRecord& sandbox, std::string detail, bool ok) {
  publish({"state", sandbox.tenant, sandbox.id, {}, ok, std::move(detail)});
}

}  // namespace unclone::service
