// What creates and forks have in common: new sandboxes from one snapshot, all of them or none.
#pragma once

#include "service/steps.h"
#include "service/vault.h"

namespace unclone::service {

inline constexpr std::size_t kMostLabels = 64;

/// What a caller chooses for a new sandbox.
struct Wishes {
  catalog::IdentityMode identity = catalog::IdentityMode::fresh;
  std::vector<std::string> environment;
  std::vector<catalog::Label> labels;
  std::optional<Milliseconds> ttl;
  std::optional<catalog::OnExpiry> on_expiry;
  std::vector<SecretWish> secrets;
  /// Goes on even if the snapshot holds a secret.
  bool allow_secrets = false;
  /// Empty for those of the template, or of the sandbox that the snapshot was taken from.
  std::optional<net::Egress> egress;
  // As in catalog::SandboxDetails.
  std::vector<catalog::PortRule> ports;
  catalog::PortRule other_ports;
  std::optional<Milliseconds> lease;
  /// Even if it is the child of one that does.
  bool never_expires = false;
};

/// `like` gives the tenant, and what the wishes leave open.
SandboxRecord plan_sandbox(const SandboxRecord& like, const SnapshotRecord& snapshot,
                           const Wishes& wishes);

/// Refuses a snapshot that holds a secret, unless the wishes allow that or give every copy that
/// very value. `parent` is what `inherit` takes from, and `own_secrets` has each copy's, if any.
Result<void> check_secrets(const sandbox::Snapshot& origin, const Wishes& wishes,
                           const Vault* parent = nullptr,
                           std::span<const std::vector<SecretWish>> own_secrets = {});

/// Gives a planned sandbox the secrets and the environment that are wished for it.
Result<void> plan_secrets(Service& service, SandboxRecord& planned, const Wishes& wishes,
                          const Vault* parent = nullptr, std::span<const SecretWish> own = {});

/// Then adds the environment and the secrets that its snapshot holds.
Result<void> inherit_secrets(Service& service, SandboxRecord& planned,
                             const sandbox::Snapshot& origin);

/// Adds the sandboxes as starting, with their places and within their quota, in one transaction.
Result<void> reserve(Service& service, std::span<const SandboxRecord> planned);

/// Restores the reserved sandboxes, and hands them out. After a failure nothing is left of any.
Result<std::vector<SandboxRecord>> bring_to_life(
    Service& service, std::span<const SandboxRecord> planned,
    const std::function<Result<Clone>(const SandboxRecord&)>& start);

/// Admits and restores one.
Result<Clone> start_newborn(Service& service, const SandboxRecord& planned,
                            const sandbox::Snapshot& snapshot, const Wishes& wishes,
                            std::string_view purpose);

/// Makes a record say that its sandbox runs in `clone`. Its time to live starts here.
Result<void> note_born(Service& service, SandboxRecord& record, const Clone& clone);

}  // namespace unclone::service
