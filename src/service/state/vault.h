// The secrets, environment and identity of one sandbox. In the catalog they are sealed, and bound
// to the sandbox's ID.
#pragma once

#include "catalog/sandboxes.h"
#include "intercept/credential.h"
#include "net/proxy/upstream_proxy.h"
#include "snapshots/snapshot.h"
#include "store/store.h"
#include "wire/secrets.h"

namespace unclone::service {

inline constexpr std::size_t kMostSecrets = 64;
inline constexpr std::size_t kLargestSecret = 64 * kKiB;

/// What a caller asks for. Exactly one of the three sources is given.
struct SecretRequest {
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

/// A sandbox's own value for a credential. Stored: fields may only be appended.
struct OwnValue {
  catalog::CredentialId credential;
  Secret value;
};

/// Stored: fields may only be appended.
struct HeaderRule {
  std::string host;
  /// A value may name one of E2B's secrets, as "${e2b.secrets.NAME}".
  std::vector<intercept::SecretHeader> headers;
};

/// What E2B's API gives a sandbox without a credential. Stored: fields may only be appended.
struct OwnRules {
  std::vector<HeaderRule> headers;
  std::optional<net::UpstreamProxy> proxy;

  bool empty() const { return headers.empty() && !proxy; }
};

/// Stored: fields may only be appended.
struct Vault {
  static Result<Vault> open(const store::Store& store, const catalog::SandboxRecord& record);
  Result<void> seal_into(const store::Store& store, catalog::SandboxRecord& record) const;

  /// A later request replaces an earlier one of the same name.
  Result<void> grant(std::span<const SecretRequest> requests, const Vault* parent = nullptr);
  Result<void> withdraw(const std::string& name);

  /// From now on captures are searched for it. Past 1,000 secrets, 100 keys or 1 MiB of either, the
  /// oldest go.
  void watch(const snapshots::IssuedValue& value);
  bool watches_key(const snapshots::IssuedValue& key) const;
  bool needs_search() const { return !issued.empty() || !past_keys.empty(); }

  /// The "NAME=value" entries that it was created with or inherited. Of its template's, only the
  /// keys, which the recipe in the catalog lacks.
  std::vector<std::string> environment() const;
  /// Lays the snapshot's environment under its own, and keeps track of what the snapshot holds.
  void inherit(const snapshots::Snapshot& origin);
  /// Notes the environment and its keys in a snapshot, and returns what to search that for.
  std::vector<snapshots::IssuedValue> note_in(snapshots::Snapshot& snapshot) const;
  /// The secrets that the snapshot holds, and that this sandbox was not given.
  std::vector<catalog::SecretHit> strays_in(const snapshots::Snapshot& snapshot) const;

  std::vector<wire::SecretFile> current;
  /// All that a process may have read, oldest first.
  std::vector<snapshots::IssuedValue> issued;
  std::vector<Secret> variables;
  /// Those of its variables, and of its template's, that look like secrets.
  std::vector<snapshots::IssuedValue> keys;
  /// The keys that a process may hold though the environment does not, oldest first.
  std::vector<snapshots::IssuedValue> past_keys;
  /// Its IDs and host keys, which are otherwise in its memory alone.
  std::optional<wire::Identity> identity;
  // The guest never gets these.
  std::vector<OwnValue> own_values;
  OwnRules own_rules;
};

}  // namespace unclone::service
