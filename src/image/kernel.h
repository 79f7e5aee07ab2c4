// Debian's cloud kernel, and the modules of it that guests load.
#pragma once

#include "image/cache.h"

namespace unclone::image {

struct Kernel {
  Path image;
  /// Sorted by name, the files are in an order in which they can be loaded.
  Path modules;
};

std::string kernel_name();
Result<Kernel> get_kernel(const Cache& cache, const Progress& progress);

}  // namespace unclone::image
