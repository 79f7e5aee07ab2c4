// The keys in a template's environment. In the catalog they are sealed, and bound to its build.
#pragma once

#include "catalog/templates.h"
#include "snapshots/snapshot.h"
#include "store/store.h"

namespace unclone::sandbox {

/// Takes them out of its recipe.
Result<void> seal_keys(const store::Store& store, catalog::Template& built);

/// Its content, with them back in the recipe.
Result<catalog::TemplateContent> with_keys(const store::Store& store,
                                           const catalog::Template& built);

/// Makes a snapshot's descendants track those that are in `environment`, and get them at a boot.
Result<void> note_template_keys(snapshots::Snapshot& snapshot,
                                std::span<const std::string> environment);

/// Refuses a public template whose environment has a key, unless `allow_secrets` covers it.
/// The scan of its bake alone would miss a short one, or a name in lower case.
Result<void> check_may_be_public(const image::Recipe& recipe);

}  // namespace unclone::sandbox
