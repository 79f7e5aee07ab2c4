#include "service/capacity/fair_gate.h"

#include <utility>

namespace unclone::service {

std::size_t FairGate::waiting() const {
  const std::scoped_lock lock(mutex_);
  std::size_t count = 0;
  for (const auto& [tenant, share] : shares_) count += share.waiting.size();
  return count;
}

Result<FairGate::Turn> FairGate::enter(const std::string& tenant) {
  std::unique_lock lock(mutex_);
  Share& share = shares_[tenant];
  if (share.under_way == kMostUnderWay)
    return fail(Fault::busy, "{} of your requests are under way, which is the limit",
                kMostUnderWay);
  ++share.under_way;
  if (std::exchange(latest_, tenant) != tenant) latest_has_company_ = others_have_company_;
  others_have_company_ = 1s;
  Waiter waiter{++arrivals_};
  share.waiting.push_back(&waiter);
  wait_for_turn(tenant, share, waiter, lock);
  share.waiting.pop_front();
  ++share.counted;
  counted_.push_back({waiter.number, &share, longest_turn_});
  call_next();
  return Turn(nullptr,
              [this, tenant, number = waiter.number](void* /*none*/) { leave(tenant, number); });
}

FairGate::Waiter* FairGate::next_in_line() const {
  const auto rank = [](const Share& one) {
    return std::pair(one.counted, one.waiting.front()->number);
  };
  const Share* best = nullptr;
  for (const auto& [tenant, share] : shares_) {
    if (!share.waiting.empty() && (best == nullptr || rank(share) < rank(*best))) best = &share;
  }
  return best == nullptr ? nullptr : best->waiting.front();
}

void FairGate::call_next() const {
  if (Waiter* const next = next_in_line()) next->called.notify_one();
}

bool FairGate::has_room(const std::string& tenant, const Share& share) const {
  if (share.counted == 0) return counted_.size() < 2 * width_;
  const bool is_alone = (tenant == latest_ ? latest_has_company_ : others_have_company_).passed();
  return counted_.size() < width_ && (is_alone || share.counted + 1 < width_);
}

/// Only the next in line watches the clock, so a long line costs nothing.
void FairGate::wait_for_turn(const std::string& tenant, const Share& share, Waiter& waiter,
                             std::unique_lock<std::mutex>& lock) {
  for (;;) {
    for (; !counted_.empty() && counted_.front().until.passed(); counted_.pop_front())
      --counted_.front().share->counted;
    if (next_in_line() != &waiter) {
      call_next();
      waiter.called.wait(lock);
    } else if (!has_room(tenant, share)) {
      waiter.called.wait_until(lock, counted_.front().until.end());
    } else {
      return;
    }
  }
}

void FairGate::leave(const std::string& tenant, std::uint64_t number) {
  const std::scoped_lock lock(mutex_);
  Share& share = shares_.at(tenant);
  share.counted -= counted_.remove_if([&](const Counted& one) { return one.number == number; });
  if (--share.under_way == 0) shares_.erase(tenant);
  call_next();
}

}  // namespace unclone::service
