#include "service/operations/reconfigure.h"

#include <algorithm>

#include "snapshots/secret_hits.h"

namespace unclone::service {

Result<SandboxRecord> Reconfigure::set_ttl(const SandboxId& id, std::optional<Milliseconds> ttl,
                                           std::optional<catalog::OnExpiry> on_expiry) const {
  // With the lock, a time that was extended cannot lose to an expiry that had already begun.
  const LockedSandbox locked = TRY(sandbox_locks.lock_in_any_state(id));
  return catalog::amend_sandbox(database, id, [&](SandboxRecord& record) {
    record.expires = ttl ? std::optional(wall_clock_ms() + ttl->count()) : std::nullopt;
    if (!ttl) record.details.resume_ttl_ms.reset();
    record.details.on_expiry = on_expiry.value_or(record.details.on_expiry);
    return Result<void>();
  });
}

Result<SandboxRecord> Reconfigure::change_running_ttl(const SandboxId& id, Milliseconds ttl,
                                                      TtlChange change) const {
  const LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::running}));
  return catalog::amend_sandbox(database, id, [&](SandboxRecord& record) {
    const std::int64_t end = wall_clock_ms() + ttl.count();
    if (change == TtlChange::replace || record.expires.value_or(INT64_MAX) < end)
      record.expires = end;
    return Result<void>();
  });
}

Result<SandboxRecord> Reconfigure::change_egress(const SandboxId& id,
                                                 const net::Egress& egress) const {
  TRY(network.check(egress));
  const LockedSandbox locked =
      TRY(sandbox_locks.lock(id, {State::running, State::parked, State::lost}));
  const auto apply = [&](const net::Egress& rules) {
    return locked.instance ? vm::set_egress(locked.instance->guest(), rules) : Result<void>();
  };
  // After a crash between the two, recovery applies what is on record.
  TRY(apply(egress));
  Result<SandboxRecord> changed = catalog::amend_sandbox(database, id, [&](SandboxRecord& record) {
    record.details.egress = egress;
    return Result<void>();
  });
  if (!changed) best_effort(apply(locked.record.details.egress));
  const std::string summary =
      fmt::format("egress {}, {} allowed, {} denied", egress.open ? "open" : "off",
                  egress.allow.size(), egress.deny.size());
  events.publish(Event{"policy", locked.record.tenant, id, {}, true, summary}.of(changed));
  return changed;
}

Result<void> Reconfigure::set_port_rule(const SandboxId& id, const catalog::PortRule& rule) const {
  const LockedSandbox locked =
      TRY(sandbox_locks.lock(id, {State::running, State::parked, State::lost}));
  TRY(catalog::amend_sandbox(database, id, [&](SandboxRecord& record) -> Result<void> {
    std::vector<catalog::PortRule>& rules = record.details.ports;
    std::erase_if(rules, [&](const catalog::PortRule& old) { return old.port == rule.port; });
    const catalog::PortRule& others = record.details.other_ports;
    if (rule.is_public == others.is_public && rule.wakes == others.wakes) return {};
    if (rules.size() >= kMostPortRules) {
      return fail(Fault::conflict, "sandbox {} has rules for {} ports, which is the limit", id,
                  kMostPortRules);
    }
    rules.insert(std::ranges::lower_bound(rules, rule.port, {}, &catalog::PortRule::port), rule);
    return {};
  }));
  return {};
}

Result<SandboxRecord> Reconfigure::change_secrets(
    const SandboxId& id, const std::function<Result<void>(Vault&)>& change) const {
  const LockedSandbox locked =
      TRY(sandbox_locks.lock(id, {State::running, State::parked, State::lost}));
  const auto record = [&](const Vault& vault) {
    return catalog::amend_sandbox(
        database, id, [&](SandboxRecord& sandbox) { return vault.seal_into(store, sandbox); });
  };
  const Vault before = TRY(Vault::open(store, locked.record));
  Vault after = before;
  TRY(change(after));
  if (locked.record.details.identity == catalog::IdentityMode::identical) {
    return fail(Fault::conflict, "sandbox {} is an identical clone, which takes no secrets", id);
  }
  // On record first: a value that reached the guest unrecorded would never be searched for.
  Result<SandboxRecord> changed = record(after);
  if (!changed || !locked.instance) return changed;
  const Result<wire::Done> placed = locked.instance->call(wire::PlaceSecrets{after.current});
  if (placed) locked.instance->guest().secrets = after.current;
  if (placed) return changed;
  after.current = before.current;
  best_effort(record(after));
  locked.instance->post(wire::PlaceSecrets{before.current}, best_effort<wire::Done>);
  return Failure(placed.error());
}

Result<void> Reconfigure::watch_keys(const SandboxId& id,
                                     std::span<const std::string> environment) const {
  const auto given = TRY(snapshots::keys_in(environment, snapshots::GivenAs::past_variable));
  if (given.empty()) return {};
  const Vault known = TRY(Vault::open(store, TRY(catalog::get_sandbox(database, id))));
  if (std::ranges::all_of(
          given, [&](const snapshots::IssuedValue& key) { return known.watches_key(key); })) {
    return {};
  }
  // A capture that has already read the vault must be over before the command starts.
  const LockedSandbox locked = TRY(sandbox_locks.lock(id, {State::running}));
  TRY(catalog::amend_sandbox(database, id, [&](SandboxRecord& record) -> Result<void> {
    Vault vault = TRY(Vault::open(store, record));
    for (const snapshots::IssuedValue& key : given) vault.watch(key);
    return vault.seal_into(store, record);
  }));
  return {};
}

}  // namespace unclone::service
