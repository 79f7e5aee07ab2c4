#include "service/steps.h"

#include "base/environment.h"
#include "service/adoption.h"
#include "service/pressure.h"
#include "service/vault.h"

namespace unclone::service {
namespace {

/// A parked or lost sandbox is no node's, so in a fleet its turn must be taken in the catalog too.
Result<void> take_from_fleet(Service& service, Held& held) {
  const auto is_free = [&](const SandboxRecord& record) -> Result<void> {
    if (record.lease == 0 || record.lease == service.lease()) return {};
    return fail(Fault::busy, "another node has sandbox {} now; try again", record.id);
  };
  const SandboxId id = held.record.id;
  TRY(is_free(held.record));
  if (held.record.lease == 0) {
    held.record = TRY(catalog::amend_sandbox(service.database(), id, [&](SandboxRecord& record) {
      return is_free(record).map([&] { record.lease = service.lease(); });
    }));
  }
  const auto here = std::make_shared<Turns::Turn>(std::move(held.turn));
  held.turn = Turns::Turn(&service.turns, [&service, id, here](Turns* /*turns*/) {
    if (!service.roster.find(id)) {
      best_effort(catalog::insist(
          [&] { return catalog::let_go_of_sandboxes(service.database(), service.lease(), id); }));
    }
    (*here).reset();
  });
  return {};
}

}  // namespace

Result<Held> hold(Service& service, const SandboxId& id, std::initializer_list<State> states,
                  Deadline deadline) {
  Held held = TRY(hold_record(service, id, states, deadline));
  if (held.record.state != State::running || held.resident) return held;
  TRY(adopt(service, held.record));
  held.record = TRY(catalog::get_sandbox(service.database(), id));
  held.resident = service.roster.find(id);
  if (std::ranges::count(states, held.record.state) == 0) return wrong_state(held.record);
  return held;
}

Result<Held> hold_record(Service& service, const SandboxId& id, std::initializer_list<State> states,
                         Deadline deadline) {
  Held held{TRY(service.turns.take(id.text, deadline))};
  TRY(service.arrears.settle(id));
  held.record = TRY(catalog::get_sandbox(service.database(), id));
  held.resident = service.roster.find(id);
  const auto is_wanted = [&] { return std::ranges::count(states, held.record.state) > 0; };
  if (service.node && is_wanted()) TRY(take_from_fleet(service, held));
  if (!is_wanted()) return wrong_state(held.record);
  return held;
}

Result<void> catch_up(Service& service, const SandboxId& id, const Arrears::Write& write) {
  return service.arrears.attempt(id, [write] { return catalog::insist(write); });
}

void make_own(const Service& service, SandboxRecord& record) {
  record.lease = service.lease();
  if (service.node) record.details.node = service.node->traits.name;
}

Failure wrong_state(const SandboxRecord& record) {
  const std::string& reason = record.details.reason;
  return fail(Fault::conflict, "sandbox {} is {}{}{}", record.id, name_of(record.state),
              reason.empty() ? "" : " (" + reason + ')',
              record.state == State::lost ? "; a resume boots it on its disk" : "");
}

Result<void> check_quota(Service& service, const std::string& tenant, std::int64_t sandboxes,
                         std::uint64_t memory, std::optional<std::uint64_t> disk) {
  const Quota quota = service.config.quota_of(tenant);
  if (quota.disk && disk) {
    const std::uint64_t used = TRY(catalog::get_disk_usage(service.database(), tenant));
    if (used + *disk > *quota.disk) {
      return fail(Fault::over_quota, "tenant {} has max_disk = {}, uses {}, and needs {} more",
                  tenant, format_size(*quota.disk), format_size(used), format_size(*disk));
    }
  }
  if (!quota.sandboxes && !quota.memory) return {};
  const catalog::Usage usage = TRY(catalog::get_usage(service.database(), tenant));
  std::int64_t count = 0;
  for (const auto& [state, number] : usage.sandboxes) count += number;
  if (quota.sandboxes && sandboxes > 0 && count + sandboxes > *quota.sandboxes) {
    return fail(Fault::over_quota, "tenant {} has max_sandboxes = {}, and has {}", tenant,
                *quota.sandboxes, count);
  }
  if (quota.memory && memory > 0 && usage.memory + memory > *quota.memory) {
    return fail(Fault::over_quota, "tenant {} has max_memory = {}, and runs {}", tenant,
                format_size(*quota.memory), format_size(usage.memory));
  }
  return {};
}

Result<void> tell_policy(Service& service, const SandboxRecord& sandbox, const SnapshotId& snapshot,
                         Result<void> outcome) {
  if (outcome || outcome.error().fault == Fault::refused ||
      outcome.error().fault == Fault::over_quota) {
    service.events.publish(
        Event{"policy", sandbox.tenant, sandbox.id, snapshot, true, outcome ? "allowed" : "refused"}
            .of(outcome));
  }
  return outcome;
}

Result<void> make_room(Service& service, const SandboxRecord& sandbox, std::uint64_t wanted) {
  Admission& admission = service.admission;
  Result<void> outcome = admission.check_room(wanted);
  if (outcome) return outcome;
  std::uint64_t spare = service.host->standbys.memory();
  for (const auto& resident : service.pool.residents())
    spare += admission.with_margin(resident->measure());
  if (admission.check_room(wanted, spare)) {
    service.host->standbys.drop_all();
    count_shared_memory(service);
    outcome = admission.check_room(wanted);
    while (!outcome && service.pool.give_way()) outcome = admission.check_room(wanted);
  }
  if (!outcome) service.events.publish(Event{"admission", sandbox.tenant, sandbox.id}.of(outcome));
  return outcome;
}

Result<std::shared_ptr<Charge>> admit(Service& service, const SandboxRecord& sandbox) {
  if (service.node && service.node->draining)
    return fail(Fault::unavailable, "this node is draining, and knows no other that could do it");
  TRY(admit_disk(service, sandbox, 0));
  TRY(make_room(service, sandbox, sandbox.details.size.memory));
  return service.admission.admit(sandbox.details.size.memory);
}

Result<DiskSpace::Claim> admit_disk(Service& service, const SandboxRecord& sandbox,
                                    std::uint64_t wanted) {
  Result<DiskSpace::Claim> claim = service.disk.admit(wanted);
  if (!claim) service.events.publish(Event{"admission", sandbox.tenant, sandbox.id}.of(claim));
  return claim;
}

Result<Clone> start_clone(Service& service, const SandboxRecord& sandbox,
                          const sandbox::Snapshot& snapshot, std::shared_ptr<Charge> charge,
                          sandbox::RestoreOptions options, std::string_view purpose) {
  const SnapshotId& origin = snapshot.manifest.id;
  options.outlives_owner = service.vms_outlive_us;
  options.use_standbys = true;
  const Vault vault = TRY(Vault::open(service, sandbox));
  options.secrets = vault.current;
  const bool is_booted = !snapshot.boot_notice.empty();
  if (is_booted) {
    options.environment =
        overlay(snapshot.manifest.blueprint.start_up.value_or(image::Recipe()).environment,
                vault.environment());
  }
  if (!options.unclaimed) options.egress = sandbox.details.egress;
  options.on_renewal = [&](const catalog::RenewalRecord& renewal) {
    tell_renewal(service, sandbox, origin, renewal);
  };
  const Clock::time_point start = Clock::now();
  Result<void> started;
  Result<sandbox::Restored> restored = service.gate.pass([&]() -> Result<sandbox::Restored> {
    const DiskSpace::Claim claim =
        TRY(admit_disk(service, sandbox, sandbox::space_taken(snapshot.disk)));
    sandbox::Restored launched = TRY(sandbox::launch(*service.host, snapshot, options));
    started = sandbox::let_run(launched.guest, snapshot, options);
    return launched;
  });

  std::string detail(purpose);
  if (options.identical) detail += ", identical: nothing was renewed";
  if (restored && !restored->renewal.failure.empty()) detail += ", degraded";
  if (restored && is_booted) detail += ", " + restored->guest.boot_notice;
  service.events.publish(
      Event{"restore", sandbox.tenant, sandbox.id, origin, true, detail, Clock::now() - start}
          .of(restored)
          .of(started));
  if (!restored) return Failure(std::move(restored).error());
  return Clone{
      sandbox.id,
      std::make_shared<Resident>(sandbox.tenant, std::move(restored->guest), std::move(charge)),
      restored->renewal, std::move(started)};
}

Result<void> note_running(Service& service, SandboxRecord& record, const sandbox::Guest& guest,
                          const catalog::RenewalRecord& renewal) {
  record.state = State::running;
  catalog::SandboxDetails& details = record.details;
  details.reason = guest.boot_notice;
  details.cold = !guest.boot_notice.empty();
  details.renewal = renewal;
  details.folder = guest.folder.path().filename();
  details.memory = guest.memory->id;
  details.blueprint = guest.blueprint;
  const DiskUse disk = measure_disk(guest.folder / vmm::kDiskFile);
  std::tie(details.disk, details.disk_used) = std::pair(disk.total, disk.used);
  if (!guest.identity) return {};
  Vault vault = TRY(Vault::open(service, record));
  vault.identity = guest.identity;
  return vault.seal_into(service, record);
}

Result<catalog::Blueprint> blueprint_of(Service& service, const SandboxRecord& record) {
  if (record.details.blueprint) return *record.details.blueprint;
  return TRY(catalog::get_snapshot(service.database(), record.snapshot)).manifest.blueprint;
}

void tell_renewal(Service& service, const SandboxRecord& sandbox, const SnapshotId& snapshot,
                  const catalog::RenewalRecord& renewal) {
  const bool ok = renewal.failure.empty();
  service.events.publish({"renewal", sandbox.tenant, sandbox.id, snapshot, ok,
                          ok ? join(renewal.steps, ", ") : renewal.failure,
                          Milliseconds(renewal.took_ms)});
}

void tell_state(Service& service, const SandboxRecord& sandbox, std::string detail, bool ok) {
  service.events.publish({"state", sandbox.tenant, sandbox.id, {}, ok, std::move(detail)});
}

}  // namespace unclone::service
