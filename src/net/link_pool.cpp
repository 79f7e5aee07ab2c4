#include "net/link_pool.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "net/name_space.h"

namespace unclone::net {
namespace {

constexpr std::size_t kSpares = 3;
constexpr auto kSpareLifetime = 10s;

}  // namespace

Result<LinkParts> LinkPool::take(const Policy& policy) {
  std::unique_lock lock(mutex_);
  Stock& stock = stocks_.at(policy.needs_way_out() ? 1 : 0);
  LinkParts spare;
  if (!stock.spares.empty()) {
    spare = std::move(stock.spares.front());
    stock.spares.erase(stock.spares.begin());
  }
  lock.unlock();

  Result<LinkParts> parts = spare.filter ? Result<LinkParts>(std::move(spare)) : build_(policy);
  if (!parts) return parts;
  TRY(parts->filter->apply(policy));

  lock.lock();
  stock.policy = policy;
  stock.wanted = true;
  stock.expiry = Clock::now() + kSpareLifetime;
  wake();
  return parts;
}

void LinkPool::discard(LinkParts parts) {
  const std::scoped_lock lock(mutex_);
  discarded_.push_back(std::move(parts));
  wake();
}

void LinkPool::close() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    changed_.notify_all();
  }
  if (builder_.joinable()) builder_.join();
  if (remover_.joinable()) remover_.join();
  stocks_ = {};
  discarded_.clear();
}

void LinkPool::wake() {
  if (!builder_.joinable()) {
    builder_ = quiet_thread([this] { keep_stock(); });
    remover_ = quiet_thread([this] { tear_down(); });
  }
  changed_.notify_all();
}

void LinkPool::keep_stock() {
  std::unique_lock lock(mutex_);
  const auto is_short = [](const Stock& one) { return one.wanted && one.spares.size() < kSpares; };
  while (!closing_) {
    for (Stock& stock : stocks_) {
      if (Clock::now() >= stock.expiry) {
        stock.wanted = false;
        std::ranges::move(std::exchange(stock.spares, {}), std::back_inserter(discarded_));
        changed_.notify_all();
      }
      if (is_short(stock)) restock(stock, lock);
    }
    if (closing_ || std::ranges::any_of(stocks_, is_short)) continue;
    Clock::time_point next = Deadline::never().end();
    for (const Stock& stock : stocks_) {
      if (!stock.spares.empty()) next = std::min(next, stock.expiry);
    }
    changed_.wait_until(lock, next);
  }
}

void LinkPool::restock(Stock& stock, std::unique_lock<std::mutex>& lock) {
  const Policy policy = stock.policy;
  lock.unlock();
  Result<LinkParts> parts = build_(policy);
  lock.lock();
  // A taker meets the same failure, and can report it.
  if (!parts) stock.wanted = false;
  if (parts) stock.spares.push_back(*std::move(parts));
}

void LinkPool::tear_down() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    changed_.wait(lock, [&] { return closing_ || !discarded_.empty(); });
    std::vector<LinkParts> doomed = std::exchange(discarded_, {});
    lock.unlock();
    doomed.clear();
    lock.lock();
  }
}

}  // namespace unclone::net
