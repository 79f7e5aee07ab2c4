// What E2B's SDKs ask of "envd", their server on port 49983 of a sandbox.
// Here the daemon answers, with calls to the agent. So no token ever enters a guest.
#pragma once

#include "api/context.h"

namespace unclone::api::envd {

/// Serves those requests, and leaves all others to `rest`.
http::Application in_front_of(http::Application rest, const Context& context);

}  // namespace unclone::api::envd
