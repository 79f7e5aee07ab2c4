// The template `code-interpreter`: a layer over `base`, with Jupyter and guest/interpreter.
#pragma once

#include "image/assembly.h"

namespace unclone::image {

inline constexpr std::string_view kInterpreterTemplate = "code-interpreter";

ShippedTemplate interpreter_template();

}  // namespace unclone::image
