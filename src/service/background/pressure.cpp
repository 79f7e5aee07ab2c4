#include "service/background/pressure.h"

#include <map>

namespace unclone::service {

Result<void> MemoryPressure::relieve() const {
  standbys.drop_all();
  while (admission.under_pressure() && pool.give_way()) {
  }
  if (admission.under_pressure()) loaded.drop_unused(true);

  std::multimap<Clock::time_point, SandboxId> idlest_first;
  for (const auto& [id, instance] : instances.all())
    idlest_first.emplace(instance->last_used(), id);
  Result<void> outcome;
  for (const auto& [last_used, id] : idlest_first) {
    if (!admission.under_pressure()) return {};
    // One that is in the middle of an operation is not idle, and may be stuck.
    Result<LockedSandbox> locked = sandbox_locks.lock(id, {State::running}, 0s);
    if (!locked) continue;
    const Result<SandboxRecord> parked = park.with_lock(*locked, "the host was short of memory");
    if (parked) continue;
    outcome = Failure(parked.error());
    // A guest can refuse to be captured. It must not get the host's memory that way.
    const bool its_fault =
        parked.error().fault == Fault::guest || parked.error().fault == Fault::timeout;
    if (its_fault && ledger.totals().measured > config.memory_limit) {
      TRY(recorder.mark_lost(id, "the host was out of memory, and it could not be parked"));
    }
  }
  return outcome;
}

}  // namespace unclone::service
