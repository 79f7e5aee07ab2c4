#include "service/state/memory_ledger.h"

#include "base/text/units.h"

namespace unclone::service {

Result<std::shared_ptr<Charge>> MemoryLedger::admit(std::uint64_t nominal) {
  const std::scoped_lock lock(mutex_);
  TRY(check_fits(nominal));
  return add(nominal);
}

std::shared_ptr<Charge> MemoryLedger::charge(std::uint64_t nominal) {
  const std::scoped_lock lock(mutex_);
  return add(nominal);
}

Result<void> MemoryLedger::check_room(std::uint64_t wanted, std::uint64_t freed) {
  const std::scoped_lock lock(mutex_);
  return check_fits(wanted, freed);
}

MemoryLedger::Totals MemoryLedger::totals() {
  const std::scoped_lock lock(mutex_);
  return sum();
}

MemoryLedger::Totals MemoryLedger::sum() {
  Totals totals{shared_, shared_};
  charges_.remove_if([&](const std::weak_ptr<Charge>& weak) {
    const std::shared_ptr<Charge> charge = weak.lock();
    if (!charge) return true;
    const std::uint64_t measured = charge->measured;
    totals.measured += measured;
    totals.committed += measured == 0 ? charge->nominal : with_margin(measured);
    return false;
  });
  return totals;
}

Result<void> MemoryLedger::check_fits(std::uint64_t wanted, std::uint64_t freed) {
  const std::uint64_t committed = sum().committed;
  if (committed + wanted <= limit_ + freed) return {};
  return fail(Fault::no_memory, "the host has no room for {} more: {} of its limit of {} is taken",
              format_size(wanted), format_size(committed), format_size(limit_));
}

std::shared_ptr<Charge> MemoryLedger::add(std::uint64_t nominal) {
  auto charge = std::make_shared<Charge>(nominal);
  charges_.push_back(charge);
  return charge;
}

}  // namespace unclone::service
