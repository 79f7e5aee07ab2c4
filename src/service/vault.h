// The secrets, environment and identity of one sandbox. In the catalog they are sealed, and bound
// to the sandbox's ID.
#pragma once

#include "sandbox/guest.h"
#include "service/service.h"

namespace unclone::service {

inline constexpr std::size_t kMostSecrets = 64;
inline constexpr std::size_t kLargestSecret = 64 * kKiB;

/// What a caller asks for. Exactly one of the three sources is given.
struct SecretWish {
  std::string name;
  std::optional<Secret> value;
  /// That many random bytes, in hex, and other ones for each sandbox.
  std::uint32_t generate = 0;
  /// The parent's secret of that name.
  bool inherit = false;
  /// Where these are left out, a secret that is replaced or inherited keeps its own.
  std::optional<std::string> owner;
  std::optional<std::uint32_t> mode;
};

/// Stored: fields may only be appended.
struct Vault {
  static Result<Vault> open(Service& service, const catalog::SandboxRecord& record);
  Result<void> seal_into(Service& service, catalog::SandboxRecord& record) const;

  /// A later wish replaces an earlier one of the same name.
  Result<void> grant(std::span<const SecretWish> wishes, const Vault* parent = nullptr);
  Result<void> withdraw(const std::string& name);

  /// From now on captures are searched for it. Past 1,000 secrets, 100 keys or 1 MiB of either, the
  /// oldest go.
  void watch(const sandbox::IssuedValue& value);
  bool needs_search() const { return !issued.empty() || !past_keys.empty(); }

  /// The "NAME=value" entries that it was created with or inherited. Of its template's, only the
  /// keys, which the recipe in the catalog lacks.
  std::vector<std::string> environment() const;
  /// Lays the snapshot's environment under its own, and keeps track of what the snapshot holds.
  void inherit(const sandbox::Snapshot& origin);
  /// Notes the environment in a snapshot of `guest`, and the secrets and keys that it holds.
  Result<void> note_in(sandbox::Snapshot& snapshot, sandbox::Host& host,
                       const sandbox::Guest& guest) const;
  /// The secrets that the snapshot holds, and that this sandbox was not given.
  std::vector<catalog::SecretHit> strays_in(const sandbox::Snapshot& snapshot) const;

  std::vector<wire::SecretFile> current;
  /// All that a process may have read, oldest first.
  std::vector<sandbox::IssuedValue> issued;
  std::vector<Secret> variables;
  /// Those of its variables, and of its template's, that look like secrets.
  std::vector<sandbox::IssuedValue> keys;
  /// The keys that a process may hold though the environment does not, oldest first.
  std::vector<sandbox::IssuedValue> past_keys;
  /// Its IDs and host keys, which are otherwise in its memory alone.
  std::optional<wire::Identity> identity;
};

/// Changes the secrets of a sandbox in any state. One that does not run gets them when it next
/// does.
Result<catalog::SandboxRecord> change_secrets(Service& service, const SandboxId& id,
                                              const std::function<Result<void>(Vault&)>& change);

/// Call it before a command gets `environment`, so that later captures are searched for its keys.
Result<void> watch_keys(Service& service, const SandboxId& id,
                        std::span<const std::string> environment);

}  // namespace unclone::service
