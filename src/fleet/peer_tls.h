// How nodes know each other. All have one key pair, which comes from the fleet's master key, and
// each end of a connection requires exactly that one of the other.
#pragma once

#include "base/result.h"
#include "base/secret.h"

struct ssl_ctx_st;

namespace unclone::fleet {

/// For clients and servers alike. `seed` has 32 bytes.
Result<void> require_own_key(ssl_ctx_st* context, const Secret& seed);

}  // namespace unclone::fleet
