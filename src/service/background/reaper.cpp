#include "service/background/reaper.h"

#include "catalog/lookup.h"

namespace unclone::service {

/// Whether it was the folder of another VM than the sandbox's last, and has been removed.
Result<bool> Reaper::drop_if_stale(const SandboxId& id) const {
  const NamedLocks::Guard guard = TRY(locks.take(id.text));
  const std::shared_ptr<Leftover> left = leftovers.find(id);
  const auto record = TRY(if_found(catalog::get_sandbox(database, id)));
  if (left && record && record->state != State::parked &&
      record->details.folder == left->folder.path().filename())
    return false;
  leftovers.drop(id);
  return true;
}

Result<void> Reaper::expire(const SandboxId& id) const {
  LockedSandbox locked = TRY(sandbox_locks.lock_in_any_state(id));
  if (locked.record.expires.value_or(INT64_MAX) > wall_clock_ms()) return {};
  const catalog::OnExpiry action = locked.record.details.on_expiry;
  if (action == catalog::OnExpiry::remove) {
    best_effort(catalog::note_expiry(database, locked.record));
    return remove.with_lock(locked, "removed: its time was up");
  }
  const bool cold = action == catalog::OnExpiry::park_cold;
  const bool settled = locked.record.state != State::running ||
                       (locked.instance && park.with_lock(locked, "its time was up", cold));
  TRY(catalog::amend_sandbox(database, id, [&](SandboxRecord& record) {
    constexpr std::int64_t kTryAgainMs = 30'000;
    record.expires = settled ? std::nullopt : std::optional(wall_clock_ms() + kTryAgainMs);
    return Result<void>();
  }));
  return {};
}

Result<void> Reaper::mark_lost_if_dead(const SandboxId& id) const {
  LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::running}));
  const std::optional<Error> death = locked.instance->death();
  if (!death) return {};
  TRY(recorder.mark_lost(id, locked.instance->guest().with_cause_of_death(*death).message));
  // In the same lock, so that no other node of a fleet is asked for a disk that is still here.
  locked.record = TRY(catalog::get_sandbox(database, id));
  return capturer.store_lost_disk(locked);
}

Result<void> Reaper::settle_leftover(const SandboxId& id) const {
  if (TRY(drop_if_stale(id))) return {};
  LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::running, State::parked, State::lost}));
  return capturer.store_lost_disk(locked);
}

}  // namespace unclone::service
