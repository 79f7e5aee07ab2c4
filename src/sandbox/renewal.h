// The host's half of a renewal: it makes the new values, and sees them through to the guest.
#pragma once

#include "catalog/sandboxes.h"
#include "vm/guest.h"

namespace unclone::sandbox {

/// What a renewal changes, beyond what every one does.
struct RenewalScope {
  /// The guest becomes a machine of this name.
  std::optional<SandboxId> identity;
  /// The statistical generators that programs did not seed themselves.
  bool statistical = false;
  /// The processes with on_clone = "restart" are killed. The caller starts their successors.
  bool processes = false;
  /// It is the very VM that was captured, so its connections are still its own.
  bool same_vm = false;
  /// It was booted on its own disk, and is to be the machine that it was, if that is `known`.
  bool owns_disk = false;
  std::optional<wire::Identity> known;

  static RenewalScope fresh(SandboxId id = SandboxId::random()) {
    return {std::move(id), true, true};
  }
  static RenewalScope replay(SandboxId id = SandboxId::random()) {
    return {std::move(id), false, true};
  }
  /// It runs the same past again, which a resume does not.
  static RenewalScope rollback() { return {std::nullopt, false, true}; }
  static RenewalScope resume() { return {}; }
  static RenewalScope reboot(SandboxId id, std::optional<wire::Identity> known) {
    return {.identity = std::move(id), .owns_disk = true, .known = std::move(known)};
  }
  static RenewalScope parent() { return {.same_vm = true}; }
};

/// Among the steps of a renewal that ran the users' hooks.
inline constexpr std::string_view kHooksStep = "after_restore_hooks";

/// Gives the guest new cryptographic randomness, the right time and a new generation, in one
/// exchange. Then its network opens with `egress`, and the users' hooks get half of `timeout`. The
/// workload stays frozen.
Result<catalog::RenewalRecord> renew(vm::Guest& guest, const RenewalScope& scope,
                                     Milliseconds timeout,
                                     const std::optional<net::Egress>& egress = {});

/// The one step that even an identical clone gets.
Result<void> reset_connections(const vm::Guest& guest, Milliseconds timeout);

inline constexpr Milliseconds kClaimTimeout = 20s;

/// Sets the clock closely, while the workload is still frozen.
Result<void> settle_clock(const vm::Guest& guest, Deadline deadline = kClaimTimeout);
Result<void> place_secrets(const vm::Guest& guest);
/// Lets the workload run, and gives its later commands `environment`. It may run after a failure.
Result<void> thaw(const vm::Guest& guest, std::vector<std::string> environment);
/// The three together.
Result<void> claim(const vm::Guest& guest, std::vector<std::string> environment);

}  // namespace unclone::sandbox
