#include "service/ending.h"

#include "catalog/places.h"
#include "service/preserve.h"

namespace unclone::service {
namespace {

Result<Held> hold_in_any_state(Service& service, const SandboxId& id) {
  return hold_record(service, id, {State::running, State::parked, State::lost});
}

Result<void> remove_held(Service& service, const Held& held, std::string detail) {
  // The VM goes before its places do. A crash between the two leaves a lost sandbox.
  service.roster.forget(held.record.id);
  service.leftovers.drop(held.record.id);
  const Result<void> removed =
      catalog::insist([&] { return catalog::remove_sandbox(service.database(), held.record.id); });
  if (!removed && held.record.state == State::running)
    best_effort(mark_lost(service, held.record.id, "its removal failed half way"));
  TRY(removed);
  service.sweep_due = true;
  tell_state(service, held.record, std::move(detail));
  return {};
}

void end_vm(Service& service, const SandboxId& id, const Error& cause) {
  if (std::optional<WorkFolder> folder = service.roster.replace(id, nullptr, cause))
    service.leftovers.add(id, {*std::move(folder)});
}

}  // namespace

Result<void> remove(Service& service, const SandboxId& id) {
  return remove_held(service, TRY(hold_in_any_state(service, id)), "removed");
}

Result<SandboxRecord> set_ttl(Service& service, const SandboxId& id,
                              std::optional<Milliseconds> ttl,
                              std::optional<catalog::OnExpiry> on_expiry) {
  // With the turn, a time that was extended cannot lose to an expiry that had already begun.
  const Held held = TRY(hold_in_any_state(service, id));
  return catalog::amend_sandbox(service.database(), id, [&](SandboxRecord& record) {
    record.expires = ttl ? std::optional(wall_clock_ms() + ttl->count()) : std::nullopt;
    if (!ttl) record.details.lease_ms.reset();
    record.details.on_expiry = on_expiry.value_or(record.details.on_expiry);
    return Result<void>();
  });
}

Result<SandboxRecord> change_running_ttl(Service& service, const SandboxId& id, Milliseconds ttl,
                                         TtlChange change) {
  const Held held = TRY(hold(service, id, {State::running}));
  return catalog::amend_sandbox(service.database(), id, [&](SandboxRecord& record) {
    const std::int64_t end = wall_clock_ms() + ttl.count();
    if (change == TtlChange::replace || record.expires.value_or(INT64_MAX) < end)
      record.expires = end;
    return Result<void>();
  });
}

Result<void> expire(Service& service, const SandboxId& id) {
  Held held = TRY(hold_in_any_state(service, id));
  if (held.record.expires.value_or(INT64_MAX) > wall_clock_ms()) return {};
  const catalog::OnExpiry action = held.record.details.on_expiry;
  if (action == catalog::OnExpiry::remove)
    return remove_held(service, held, "removed: its time was up");
  const bool cold = action == catalog::OnExpiry::park_cold;
  const bool settled = held.record.state != State::running ||
                       (held.resident && park_held(service, held, "its time was up", cold));
  TRY(catalog::amend_sandbox(service.database(), id, [&](SandboxRecord& record) {
    constexpr std::int64_t kTryAgainMs = 30'000;
    record.expires = settled ? std::nullopt : std::optional(wall_clock_ms() + kTryAgainMs);
    return Result<void>();
  }));
  return {};
}

void discard_unborn(Service& service, const SandboxId& id) {
  best_effort(catch_up(service, id,
                       [&service, id] { return catalog::remove_sandbox(service.database(), id); }));
}

Result<void> bury_if_dead(Service& service, const SandboxId& id) {
  Held held = TRY(hold(service, id, {State::running}));
  const std::optional<Error> death = held.resident->death();
  if (!death) return {};
  TRY(mark_lost(service, id, held.resident->guest().with_cause_of_death(*death).message));
  // In the same turn, so that no other node of a fleet is asked for a disk that is still here.
  held.record = TRY(catalog::get_sandbox(service.database(), id));
  return store_lost_disk(service, held);
}

Result<void> mark_lost(Service& service, const SandboxId& id, const std::string& reason) {
  if (const std::shared_ptr<Resident> resident = service.roster.find(id))
    best_effort(resident->guest().vm->set_stopped(true));
  const Result<void> marked = service.arrears.attempt(id, [&service, id, reason]() -> Result<void> {
    const SandboxRecord lost = TRY(catalog::mark_lost(service.database(), id, reason));
    end_vm(service, id, wrong_state(lost).value());
    tell_state(service, lost, "lost: " + reason, false);
    return {};
  });
  if (!marked && marked.error().fault == Fault::no_space)
    end_vm(service, id, {Fault::guest, reason});
  return marked;
}

}  // namespace unclone::service
