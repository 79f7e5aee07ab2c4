// The templates that come with this program, `base`, `code-interpreter`, `docker` and `runtimes`.
// Each is built on first use, and again when the program has another edition of it.
#pragma once

#include "catalog/templates.h"
#include "image/assembly.h"
#include "snapshots/repository.h"
#include "vm/factory.h"

namespace unclone::templates {

Result<catalog::Template> get_base(snapshots::Repository& repository, vm::Factory& vms);

/// One of the others, or null.
const image::ShippedTemplate* find_shipped(std::string_view name);
/// Or the template that `tenant` knows by its name, if someone has built one.
Result<catalog::Template> get_shipped(snapshots::Repository& repository, vm::Factory& vms,
                                      const std::string& tenant,
                                      const image::ShippedTemplate& shipped);
/// From the cache, so that they are built again.
Result<void> discard_damaged_shipped_layers(const image::Cache& cache);

/// This program's editions of them.
std::vector<std::string> shipped_editions();

/// Whether `name` is one of them, and getting it would have to build it.
Result<bool> awaits_first_build(const snapshots::Repository& repository, const std::string& tenant,
                                const std::string& reference);

}  // namespace unclone::templates
