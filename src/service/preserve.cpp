#include "service/preserve.h"

#include "catalog/places.h"
#include "sandbox/capture.h"
#include "sandbox/sweep.h"
#include "service/fleet/duties.h"

namespace unclone::service {
namespace {

/// Stores the snapshot, and then in one transaction records it and changes its sandbox.
Result<SandboxRecord> store_and_record(Service& service, const Captured& captured,
                                       const std::function<Result<void>(SandboxRecord&)>& change) {
  const auto steps = [&]() -> Result<SandboxRecord> {
    TRY(service.host->shelf.save(captured.snapshot, captured.record));
    return catalog::amend_sandbox(
        service.database(), captured.record.source, [&](SandboxRecord& record) {
          return catalog::add_snapshot(service.database(), captured.record).and_then([&] {
            return change(record);
          });
        });
  };
  Result<SandboxRecord> outcome = steps();
  if (!outcome) service.sweep_due = true;
  return outcome;
}

Result<void> check_checkpoint_quota(Service& service, const std::string& tenant,
                                    std::int64_t more) {
  const std::optional<std::int64_t> most = service.config.quota_of(tenant).checkpoints;
  if (!most || std::cmp_less_equal(
                   TRY(catalog::count_checkpoints(service.database(), tenant)) + more, *most))
    return {};
  return fail(Fault::over_quota, "tenant {} has max_checkpoints = {}", tenant, *most);
}

/// A sandbox that may not be copied may still be rolled back, and its checkpoints inherit the ban.
Result<void> inherit_ban(Service& service, const SandboxId& id, catalog::Policy& policy) {
  Result<void> copyable = catalog::check_copyable(service.database(), id);
  if (copyable || copyable.error().fault != Fault::refused || policy.max_live != 1) return copyable;
  policy.copyable = false;
  return {};
}

void note_reason(SandboxRecord& parked, const std::string& reason) {
  parked.details.reason = reason;
  if (reason.empty() && parked.details.lease_ms) parked.expires.reset();
}

}  // namespace

Result<SandboxRecord> park(Service& service, const SandboxId& id, const std::string& reason) {
  Held held = TRY(hold(service, id, {State::running}));
  return park_held(service, held, reason);
}

Result<SandboxRecord> park_held(Service& service, Held& held, const std::string& reason) {
  // Taken first, so that the guest is not frozen while a sweep finishes.
  const sandbox::Lock no_sweeps = TRY(sandbox::hold_off_sweeps(*service.host));
  // Root in a guest can undo its freeze, and the park's one place may soon be taken elsewhere.
  TRY(forget_limits(service, *held.resident));
  Captured captured = TRY(capture_held(service, held, catalog::Occasion::park));
  captured.record.policy = {.max_live = 1, .max_restores = 1};
  Result<SandboxRecord> parked = store_and_record(service, captured, [&](SandboxRecord& record) {
    record.state = State::parked;
    record.parked_in = captured.record.id();
    note_reason(record, reason);
    return Result<void>();
  });
  if (!parked) {
    sandbox::abandon_capture(held.resident->guest());
    tell_state(service, held.record,
               "running, as it could not be parked: " + parked.error().message, false);
    return parked;
  }
  service.roster.replace(parked->id, nullptr, wrong_state(*parked).value());
  tell_state(service, *parked, reason.empty() ? "parked" : "parked: " + reason);
  return parked;
}

Result<void> adopt_park(Service& service, const SandboxId& id) {
  const Held held = TRY(hold(service, id, {State::parked}));
  TRY(catalog::amend_sandbox(service.database(), id, [](SandboxRecord& record) {
    note_reason(record, {});
    return Result<void>();
  }));
  return {};
}

Result<SnapshotRecord> checkpoint(Service& service, const SandboxId& id, catalog::Policy policy,
                                  std::optional<Milliseconds> ttl, const std::string& name) {
  Held held = TRY(hold(service, id, {State::running}));
  const std::string tenant = held.record.tenant;
  const Result<void> allowed = inherit_ban(service, id, policy).and_then([&] {
    return check_checkpoint_quota(service, tenant, 1);
  });
  TRY(tell_policy(service, held.record, held.record.snapshot, allowed));
  const sandbox::Lock no_sweeps = TRY(sandbox::hold_off_sweeps(*service.host));
  Captured captured = TRY(capture_held(service, held, catalog::Occasion::checkpoint));
  captured.record.policy = policy;
  if (ttl) captured.record.expires = captured.record.created + ttl->count();
  TRY(forget_limits(service, *held.resident));
  TRY(store_and_record(service, captured, [&](SandboxRecord& record) -> Result<void> {
    TRY(check_checkpoint_quota(service, tenant, 0));
    if (!name.empty()) TRY(catalog::name_snapshot(service.database(), captured.record, name));
    record.snapshot = captured.record.id();
    record.details.renewal = held.record.details.renewal;
    return catalog::keep_place(service.database(), record.snapshot, id);
  }));
  return captured.record;
}

}  // namespace unclone::service
