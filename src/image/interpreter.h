// The template `code-interpreter`: a layer over `base`, with Jupyter and guest/interpreter.
#pragma once

#include <string>

#include "image/cache.h"
#include "image/recipe.h"

namespace unclone::image {

inline constexpr std::string_view kInterpreterTemplate = "code-interpreter";

Recipe interpreter_recipe();

struct InterpreterLayer {
  Path image;
  std::string digest;
};

/// Changes with the server and with the list of packages.
std::string interpreter_layer_name();
Result<InterpreterLayer> get_interpreter_layer(const Cache& cache, const Progress& progress);
Result<void> discard_damaged_interpreter_layer(const Cache& cache);

}  // namespace unclone::image
