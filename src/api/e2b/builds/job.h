// Running one of E2B's builds in the background.
#pragma once

#include "api/e2b/builds/build_table.h"
#include "api/e2b/builds/definition.h"
#include "api/v1/call.h"

namespace unclone::api::builder {

/// Returns once the build is in the queue. What goes wrong from then on is in its status.
Result<void> start_build(const v1::Call& call, const std::shared_ptr<Build>& build,
                         Definition definition);

}  // namespace unclone::api::builder
