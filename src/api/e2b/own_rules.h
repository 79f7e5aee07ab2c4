// E2B's `rules`, which set headers, and its `egressProxy`.
#pragma once

#include "api/v1/call.h"

namespace unclone::api::e2b {

Result<service::OwnRules> read_own_rules(const v1::Call& call, const v1::Fields& network);

/// Adds them to `network`, without the proxy's password and with *** for a header that holds a key.
void show_own_rules(const service::OwnRules& rules, Json& network);

}  // namespace unclone::api::e2b
