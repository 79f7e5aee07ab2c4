#include "vm/standbys.h"

#include <thread>

#include "base/io/file.h"

namespace unclone::vm {
namespace {

constexpr Milliseconds kLongestWait = 15min;

/// With few cores, a VMM that starts slows the guest that was just restored, until that has
/// answered its first command.
Milliseconds head_start() {
  return std::thread::hardware_concurrency() > 4 ? 0ms : 300ms;
}

}  // namespace

template <class Test>
void Standbys::drop_if(const Test& test) {
  // Ending a VMM takes a while, so it happens after the lock has gone.
  std::list<Standby> dropped;
  const std::scoped_lock lock(mutex_);
  for (auto next = standbys_.begin(); next != standbys_.end();) {
    if (const auto standby = next++; test(*standby))
      dropped.splice(dropped.end(), standbys_, standby);
  }
  if (!dropped.empty()) changed_.notify_all();
}

std::optional<VmSlot> Standbys::take(const VmSlotPlan& plan) {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(standbys_, plan, &Standby::plan);
  if (found == standbys_.end()) return std::nullopt;
  if (!found->slot) {
    found->was_missed = true;
    changed_.notify_all();
    return std::nullopt;
  }
  std::optional<VmSlot> slot = std::move(found->slot);
  standbys_.erase(found);
  lock.unlock();
  if (slot) best_effort(remove_tree(slot->folder / kStandbyMark));
  return slot;
}

void Standbys::order(const VmSlotPlan& plan) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(standbys_, plan, &Standby::plan) > 0) return;
  const std::uint64_t number = ++orders_;
  const auto start = [this, plan, number] {
    drop_if([&](const Standby& /*oldest*/) { return standbys_.size() > most_; });
    if (!wait_to_start(number)) return;
    Result<VmSlot> slot = start_(plan);
    if (!slot) progress_(Tell::step, "cannot start a standby: " + slot.error().message);
    deliver(number, std::move(slot));
  };
  if (starting_.start(start)) standbys_.push_back({number, plan, kLongestWait});
}

bool Standbys::wait_to_start(std::uint64_t number) {
  std::unique_lock lock(mutex_);
  const auto standby = [&] { return std::ranges::find(standbys_, number, &Standby::number); };
  changed_.wait_for(lock, head_start(),
                    [&] { return standby() == standbys_.end() || standby()->was_missed; });
  return standby() != standbys_.end();
}

void Standbys::deliver(std::uint64_t number, Result<VmSlot> slot) {
  const std::scoped_lock lock(mutex_);
  const auto standby = std::ranges::find(standbys_, number, &Standby::number);
  if (standby == standbys_.end()) return;
  if (slot) {
    standby->memory = slot->vm->private_memory().value_or(0);
    standby->slot.emplace(*std::move(slot));
  } else {
    standbys_.erase(standby);
  }
}

void Standbys::close(Deadline deadline) {
  starting_.close();
  drop_all();
  wait(deadline);
}

void Standbys::drop_stale() {
  drop_if([](const Standby& standby) {
    return standby.expiry.passed() || standby.plan.memory.expired();
  });
}

void Standbys::drop_all() {
  drop_if([](const Standby& /*any*/) { return true; });
}

std::uint64_t Standbys::memory() {
  const std::scoped_lock lock(mutex_);
  std::uint64_t total = 0;
  for (const Standby& standby : standbys_) total += standby.memory;
  return total;
}

}  // namespace unclone::vm
