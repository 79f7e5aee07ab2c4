// Making the read-only layer that a template adds to its parent. Its steps run in a VM.
#pragma once

#include "catalog/templates.h"
#include "sandbox/host.h"

namespace unclone::sandbox {

/// Boots on the layers that `content` has so far, then installs the recipe's packages, copies its
/// files and runs its steps. Returns the new layer's digest.
Result<std::string> build_layer(Host& host, const catalog::TemplateContent& content);

}  // namespace unclone::sandbox
