// The record of a sandbox that a create or a fork is about to start.
#pragma once

#include <span>

#include "service/state/records.h"
#include "service/state/vault.h"
#include "service/steps/grants.h"

namespace unclone::service {

inline constexpr std::size_t kMostLabels = 64;

/// What a caller chooses for a new sandbox.
struct SandboxOptions {
  catalog::IdentityMode identity = catalog::IdentityMode::fresh;
  std::optional<catalog::OnExpiry> on_expiry;
  std::vector<std::string> environment;
  std::vector<catalog::Label> labels;
  std::optional<Milliseconds> ttl;
  std::vector<SecretRequest> secrets;
  /// Empty for those of the template, or of the sandbox that the snapshot was taken from.
  std::optional<net::Egress> egress;
  // As in catalog::SandboxDetails.
  std::vector<catalog::PortRule> ports;
  catalog::PortRule other_ports;
  std::optional<Milliseconds> resume_ttl;
  std::string host_mask;
  bool from_e2b = false;
  /// Goes on even if the snapshot holds a secret.
  bool allow_secrets = false;
  /// Goes on even if the copies share a cryptographic generator.
  bool allow_uncovered = false;
  /// Even if it is the child of one that does.
  bool never_expires = false;
  /// The host's owner asks, and not through E2B's API.
  bool may_mount_host_folders = false;
  /// Empty for that of the template or the snapshot.
  std::optional<std::uint64_t> disk_size;
  GrantOptions grants;
};

/// What one child of a fork gets beyond the options.
struct ChildOptions {
  std::vector<SecretRequest> secrets;
  std::vector<GrantRequest> grants;
};

/// `like` gives the tenant, and what the options leave open.
SandboxRecord plan_sandbox(const SandboxRecord& like, const SnapshotRecord& snapshot,
                           const SandboxOptions& options);

/// Refuses a snapshot that holds a secret, unless the options allow that or give every copy that
/// very value. `parent` is what `inherit` takes from, and `children` has each copy's own, if any.
Result<void> check_secrets(const snapshots::Snapshot& origin, const SandboxOptions& options,
                           const Vault* parent = nullptr,
                           std::span<const ChildOptions> children = {});

/// Refuses fresh copies that would share a cryptographic generator, unless the options allow that.
Result<void> check_generators(const catalog::Manifest& origin, const SandboxOptions& options);

/// Gives a planned sandbox the secrets and the environment that are asked for it.
Result<void> plan_secrets(const store::Store& store, SandboxRecord& planned,
                          const SandboxOptions& options, const Vault* parent = nullptr,
                          std::span<const SecretRequest> own = {});

/// Then adds the environment and the secrets that its snapshot holds.
Result<void> inherit_secrets(const store::Store& store, SandboxRecord& planned,
                             const snapshots::Snapshot& origin);

}  // namespace unclone::service
