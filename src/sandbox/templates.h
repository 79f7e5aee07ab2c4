// Templates: building one from its recipe, and baking the snapshots that sandboxes start from.
#pragma once

#include "catalog/snapshots.h"
#include "catalog/templates.h"
#include "sandbox/host.h"

namespace unclone::sandbox {

/// Builds and bakes. Only if both succeed does it replace an earlier template of the same name.
Result<catalog::Template> build_template(Host& host, const std::string& tenant,
                                         image::Recipe recipe);

Result<bool> base_is_built(const Host& host);
/// The template that `tenant` knows by this name. `base` is built on first use.
Result<catalog::Template> get_template(Host& host, const std::string& tenant,
                                       const std::string& name);

/// The template's snapshot for this host's VMM and agent, in the size that its recipe gives.
Result<std::optional<catalog::SnapshotRecord>> find_bake(Host& host,
                                                         const catalog::Template& built);
/// The same, baked first if there is none.
Result<catalog::SnapshotRecord> get_bake(Host& host, const catalog::Template& built);

/// Loads that snapshot. If it is damaged, the error says how to get a new one.
Result<Snapshot> load_template(Host& host, const std::string& tenant, const std::string& name);

}  // namespace unclone::sandbox
