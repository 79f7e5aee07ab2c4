// Giving sandboxes the right to credentials.
#pragma once

#include "service/state/credential_cache.h"

namespace unclone::service {

inline constexpr std::size_t kMostGrants = 64;

struct GrantRequest {
  std::string name;
  /// For this sandbox, in place of the credential's own.
  std::optional<Secret> value;
  /// How many more requests it may make.
  std::optional<std::int64_t> budget;
};

/// What a new sandbox is to have.
struct GrantOptions {
  /// Whether a fork's child starts from what its parent has.
  bool inherits = true;
  std::vector<GrantRequest> requests;
  /// Empty for the parent's.
  std::optional<OwnRules> own_rules;

  bool asks_for_any() const { return !requests.empty() || own_rules; }
};

struct Grants {
  /// For a planned sandbox whose vault has been sealed. `own` is for this one child.
  Result<void> plan(SandboxRecord& planned, const GrantOptions& options,
                    const SandboxRecord* parent = nullptr,
                    std::span<const GrantRequest> own = {}) const;
  /// Adds one, or changes it. What the request leaves out stays as it is.
  Result<catalog::CredentialId> add(SandboxRecord& sandbox, Vault& vault,
                                    const GrantRequest& request) const;
  /// Makes a guest's link, and its later commands, agree with its record.
  Result<void> apply(const SandboxRecord& sandbox, vm::Guest& guest) const;

  catalog::Database& database;
  const store::Store& store;
  const CredentialCache& cache;
};

/// The variables for a sandbox's commands: its placeholders, and where its programs find the
/// authority, unless it sets that itself.
std::vector<std::string> variables_for(const CredentialCache::Terms& terms,
                                       const catalog::Blueprint& blueprint, const Vault& vault);

}  // namespace unclone::service
