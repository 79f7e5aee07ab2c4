// Adding what one catalog holds to another.
#pragma once

#include "catalog/sandboxes.h"
#include "catalog/templates.h"

namespace unclone::catalog {

/// Refuses if a name of `from` is taken in `into`. The shipped templates are left out instead.
Result<void> check_mergeable(Database& from, Database& into);

/// In one transaction. `adapt` sees each sandbox before it is added. The cache of builds stays
/// behind.
Result<void> merge(Database& from, Database& into,
                   const std::function<Result<void>(SandboxRecord&)>& adapt,
                   const std::function<Result<void>(Template&)>& adapt_template);

}  // namespace unclone::catalog
