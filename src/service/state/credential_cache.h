// Running sandboxes' credentials, as the egress proxy asks for them, and the counts of their uses.
#pragma once

#include <memory>

#include "catalog/credentials.h"
#include "net/oversight.h"
#include "service/state/events.h"
#include "service/state/vault.h"

namespace unclone::service {

/// Any thread may use it.
class CredentialCache {
 public:
  /// In a fleet, a node goes by what it has read from the catalog for this long.
  static constexpr Milliseconds kTrustedInFleet = 1s;

  CredentialCache(std::shared_ptr<catalog::Database> database, store::Store store, Events& events,
                  bool in_fleet);
  CredentialCache(const CredentialCache&) = delete;
  CredentialCache& operator=(const CredentialCache&) = delete;
  ~CredentialCache();

  struct Terms {
    std::shared_ptr<const net::Oversight> oversight;
    /// Those with its placeholders.
    std::vector<std::string> variables;
  };
  /// For a sandbox with no credential, it reads nothing.
  Result<Terms> terms_for(const SandboxRecord& sandbox, const Vault& vault) const;

  /// After any change in the catalog to a credential or a grant.
  void forget() const;
  bool has_uncounted() const;
  /// Adds to the catalog the uses that so far are counted only here.
  Result<void> write_counts() const;

  struct State;

 private:
  /// The proxy's threads may hold it for a moment longer than this lasts.
  std::shared_ptr<State> state_;
};

}  // namespace unclone::service
