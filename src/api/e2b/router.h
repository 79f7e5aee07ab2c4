// E2B's control API. Its paths have no prefix, or /v2, so it shares the listeners with /v1.
#pragma once

#include "api/context.h"

namespace unclone::api::e2b {

/// Answers the requests that are for that API, and passes the others on to `rest`.
http::Application with_control_api(http::Application rest, const Context& context);

}  // namespace unclone::api::e2b
