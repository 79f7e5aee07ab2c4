// The template `code-interpreter`: a layer over `base`, with Jupyter and guest/interpreter.
#pragma once

#include "image/assembly.h"

namespace unclone::image {

inline constexpr std::string_view kInterpreterTemplate = "code-interpreter";
inline constexpr std::uint16_t kInterpreterPort = 49999;

ShippedTemplate interpreter_template();

}  // namespace unclone::image
