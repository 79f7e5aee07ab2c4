#include "sandbox/renewal.h"

#include "base/random.h"
#include "sandbox/host_keys.h"
#include "sandbox/snakeoil.h"
#include "vm/boot_id.h"
#include "vm/network.h"

namespace unclone::sandbox {
namespace {

Result<wire::Identity> make_identity(const SandboxId& id) {
  std::string machine_id = to_uuid(random_bytes(16));
  std::erase(machine_id, '-');
  std::vector<wire::HostKey> keys = TRY(make_host_keys());
  return wire::Identity{.machine_id = std::move(machine_id),
                        .boot_id = to_uuid(random_bytes(16)),
                        .hostname = "sb-" + id.digits(),
                        .host_keys = std::move(keys),
                        .pid_choice = static_cast<std::uint32_t>(random_number()),
                        .addresses = vm::make_addresses()};
}

/// Four groups of eight hex digits, as net.ipv4.tcp_fastopen_key takes it.
Secret make_fast_open_key() {
  std::string key = to_hex(Secret::random(18).reveal());
  for (const std::size_t dash : {8, 17, 26}) key[dash] = '-';
  key.back() = '\n';
  return Secret::take(key);
}

}  // namespace

Result<catalog::RenewalRecord> renew(vm::Guest& guest, const RenewalScope& scope,
                                     Milliseconds timeout,
                                     const std::optional<net::Egress>& egress) {
  constexpr std::size_t kMostSteps = 64;
  const Clock::time_point start = Clock::now();
  const Deadline deadline = timeout;
  const auto half_ms = static_cast<std::uint32_t>(timeout.count() / 2);
  wire::Renewal renewal;
  renewal.entropy = Secret::random(32);
  if (scope.identity) {
    guest.identity = scope.known ? *scope.known : TRY(make_identity(*scope.identity));
    guest.identity->owns_disk = scope.owns_disk;
    if (scope.known) guest.identity->boot_id = to_uuid(random_bytes(16));
    renewal.identity = guest.identity;
    TRY(vm::blame_guest("renewal failed", vm::replace_boot_id(guest, guest.identity->boot_id)));
  }
  renewal.programs = {scope.statistical, scope.processes, half_ms};
  if (!scope.same_vm) renewal.reset_connections.emplace();
  renewal.fast_open_key = make_fast_open_key();
  renewal.generation = {to_hex(random_bytes(16)), ++guest.generation};
  renewal.wall_clock = wall_clock_now();
  wire::Renewed renewed = TRY(vm::blame_guest("renewal failed", guest.call(renewal, deadline)));
  if (renewed.wants_certificate && renewal.identity) {
    const wire::PlaceCertificate fresh = TRY(make_snakeoil(renewal.identity->hostname));
    TRY(vm::blame_guest("renewal failed", guest.call(fresh, deadline)));
    renewed.steps.emplace_back("snakeoil_key");
  }
  // Only now: until its connections were reset, its kernel could send in its parent's sessions.
  if (egress) TRY(vm::set_egress(guest, *egress));
  if (renewed.has_hooks) {
    const char* const with_identity = scope.statistical ? "fresh" : "replay";
    const wire::RunHooks hooks{scope.identity ? with_identity : "same", half_ms};
    TRY(vm::blame_guest("renewal failed", guest.call(hooks, deadline)));
    renewed.steps.emplace_back(kHooksStep);
  }
  renewed.steps.resize(std::min(renewed.steps.size(), kMostSteps));
  for (std::string& step : renewed.steps) step = printable(step.substr(0, 64));
  return catalog::RenewalRecord{
      wall_clock_ms(), time_since(start).count(), guest.generation, std::move(renewed.steps), {},
      guest.uncovered};
}

Result<void> reset_connections(const vm::Guest& guest, Milliseconds timeout) {
  const wire::Renewal renewal{.reset_connections = wire::Done()};
  TRY(vm::blame_guest("cannot reset the connections", guest.call(renewal, timeout)));
  return {};
}

Result<void> settle_clock(const vm::Guest& guest, Deadline deadline) {
  // The guest's clock is behind by at most the time that the exchange took. On a busy host that
  // can be long, and another try usually does better.
  constexpr Milliseconds kCloseEnough = 50ms;
  constexpr int kTries = 4;
  for (int tries = 0; tries < kTries; ++tries) {
    const Clock::time_point start = Clock::now();
    TRY(vm::blame_guest("cannot set the clock",
                        guest.call(wire::Claim{wall_clock_now(), {}, false}, deadline)));
    if (time_since(start) <= kCloseEnough) break;
  }
  return {};
}

Result<void> place_secrets(const vm::Guest& guest) {
  if (!guest.secrets.empty()) TRY(guest.call(wire::PlaceSecrets{guest.secrets}, kClaimTimeout));
  return {};
}

Result<void> thaw(const vm::Guest& guest, std::vector<std::string> environment) {
  TRY(vm::blame_guest(
      "cannot thaw the workload",
      guest.call(wire::Claim{std::nullopt, std::move(environment)}, kClaimTimeout)));
  guest.channel->release();
  return {};
}

Result<void> claim(const vm::Guest& guest, std::vector<std::string> environment) {
  TRY(settle_clock(guest));
  TRY(place_secrets(guest));
  return thaw(guest, std::move(environment));
}

}  // namespace unclone::sandbox
