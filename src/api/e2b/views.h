// Sandboxes, as E2B's API shows them.
#pragma once

#include "api/e2b/routes.h"

namespace unclone::api::e2b {

/// The SDKs turn their features on by this.
inline constexpr std::string_view kReportedEnvd = "0.6.4";

/// What the SDKs need to work in it, with its tokens.
Json connection_json(const Call& call, const SandboxRecord& sandbox);
/// As in a list.
Json summary_json(const SandboxRecord& sandbox);
Json details_json(const Call& call, const SandboxRecord& sandbox);

}  // namespace unclone::api::e2b
