// Keeping each template's pool at the size that the catalog asks for.
#pragma once

#include "catalog/templates.h"
#include "service/service.h"

namespace unclone::service {

/// Destroys the pooled clones that are dead or no longer wanted, and returns the pools that are
/// short. If the catalog cannot be read, all clones stay.
Result<std::vector<catalog::Template>> trim_pool(Service& service);

/// Adds one clone to the template's pool, if the host has memory to spare.
Result<void> refill(Service& service, const catalog::Template& built);

/// How many clones of the template are ready for that tenant.
std::size_t pool_count(Service& service, const catalog::Template& built, const std::string& tenant);

}  // namespace unclone::service
