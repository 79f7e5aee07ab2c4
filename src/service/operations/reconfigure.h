// Changing the time to live, the network rules or the secrets of a sandbox.
#pragma once

#include <functional>
#include <span>

#include "service/state/vault.h"
#include "service/steps/sandbox_locks.h"

namespace unclone::service {

inline constexpr std::size_t kMostPortRules = 100;

enum class TtlChange : std::uint8_t { replace, only_lengthen };

struct Reconfigure {
  /// The time to live counts from now. Empty for none.
  Result<SandboxRecord> set_ttl(const SandboxId& id, std::optional<Milliseconds> ttl,
                                std::optional<catalog::OnExpiry> on_expiry) const;
  /// The same, but it refuses a sandbox that does not run.
  Result<SandboxRecord> change_running_ttl(const SandboxId& id, Milliseconds ttl,
                                           TtlChange change) const;
  /// A running sandbox has the rules when this returns, and any other from its next start.
  Result<SandboxRecord> change_egress(const SandboxId& id, const net::Egress& egress) const;
  /// Replaces the port's rule. One that changes nothing is not kept.
  Result<void> set_port_rule(const SandboxId& id, const catalog::PortRule& rule) const;
  Result<catalog::SandboxRecord> change_secrets(
      const SandboxId& id, const std::function<Result<void>(Vault&)>& change) const;
  /// Call it before a command gets `environment`, so that later captures are searched for its keys.
  Result<void> watch_keys(const SandboxId& id, std::span<const std::string> environment) const;

  catalog::Database& database;
  const store::Store& store;
  vm::Network& network;
  Events& events;
  const SandboxLocks& sandbox_locks;
};

}  // namespace unclone::service
