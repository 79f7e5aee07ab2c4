// What the host adds to one sandbox's requests, from its grants and its own rules.
#pragma once

#include "catalog/credentials.h"
#include "service/state/vault.h"

namespace unclone::service {

/// With their values. A grant whose credential has been removed gives nothing.
Result<intercept::Credentials> usable_credentials(catalog::Database& database,
                                                  const store::Store& store,
                                                  const catalog::SandboxRecord& sandbox,
                                                  const Vault& vault);

/// Whether a header's value in a rule holds a key as it stands, so that it may not be shown.
bool holds_key(const intercept::SecretHeader& header);

}  // namespace unclone::service
