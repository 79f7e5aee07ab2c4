// Making the read-only layer that a template adds to its parent. Its steps run in a VM.
//
// The VM's disk is saved after each step, and a later build starts with the last such disk that
// still fits its recipe. So a template adds one layer, however many builds had a part in it.
#pragma once

#include "catalog/templates.h"
#include "templates/build_cache.h"
#include "templates/build_options.h"
#include "vm/factory.h"

namespace unclone::templates {

inline constexpr Milliseconds kLongestFlush = 30min;

/// On the layers that `content` has so far, which `cache` keeps, it installs the recipe's packages,
/// copies its files and runs its steps. Returns the new layer's digest.
Result<std::string> build_layer(snapshots::LayerStore& layers, vm::Factory& vms,
                                const catalog::TemplateContent& content,
                                const BuildOptions& options, const BuildCache& cache);

}  // namespace unclone::templates
