// Templates: building one from its recipe, and finding one by its name.
#pragma once

#include "catalog/snapshots.h"
#include "catalog/templates.h"
#include "snapshots/repository.h"
#include "templates/build_options.h"
#include "vm/factory.h"

namespace unclone::templates {

/// Builds and bakes. Only if both succeed does it take its tags from earlier builds.
Result<catalog::Template> build_template(snapshots::Repository& repository, vm::Factory& vms,
                                         const std::string& tenant, const image::Recipe& recipe,
                                         BuildOptions options = {});

/// The build that `tenant` knows by this name, which may have a tag or a build's ID. The templates
/// of shipped.h are built on first use.
Result<catalog::Template> get_template(snapshots::Repository& repository, vm::Factory& vms,
                                       const std::string& tenant, const std::string& name);

/// Returns whether all of its layers are sound.
Result<bool> discard_damaged_layers(snapshots::Repository& repository,
                                    const catalog::Template& built);

/// From its stored recipe, with no secrets. Only the owner's own has its files read from the host
/// again; another that has files must be built anew by whoever has them.
Result<catalog::Template> rebuild_template(snapshots::Repository& repository, vm::Factory& vms,
                                           const catalog::Template& built);

}  // namespace unclone::templates
