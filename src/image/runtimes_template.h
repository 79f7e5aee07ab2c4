// The template `runtimes`: `base`, with all that the families of families.h need.
#pragma once

#include "image/assembly.h"

namespace unclone::image {

inline constexpr std::string_view kRuntimesTemplate = "runtimes";

/// One layer has the packages and another the compiled probes, so that neither is built again for
/// a change to the other. The audit brings the scripts itself.
ShippedTemplate runtimes_template();

}  // namespace unclone::image
