// How often the login links and cookies of a sandbox's port have been revoked. Each of those is
// signed with the count of its time, and is good only while that stands.
#pragma once

#include "base/id.h"
#include "catalog/sql/database.h"

namespace unclone::catalog {

Result<std::int64_t> count_logouts(Database& database, const SandboxId& id, std::uint16_t port);
Result<void> add_logout(Database& database, const SandboxId& id, std::uint16_t port);

}  // namespace unclone::catalog
