// The guests' kernel: Debian's cloud kernel or the operator's own, with the modules that they load.
#pragma once

#include "image/cache.h"

namespace unclone::image {

struct KernelSource {
  /// An ELF file or a bzImage. Empty for Debian's.
  Path image;
  /// A folder with its modules. Empty if all are built in.
  Path modules;
};

/// Its files are in the cache, an operator's too: a VMM's cell changes the mode of what it shows.
struct Kernel {
  /// The bzImage, or the ELF file if there is none.
  Path image;
  Path elf;
  /// Those that guests load at the boot. Sorted by name, the files are in an order in which they
  /// can be loaded.
  Path modules;
  /// An EROFS image of all its modules, with a noted digest. Empty if it has none.
  Path module_disk;
};

/// It changes with the content of an operator's kernel and modules. Those are read again only when
/// the kernel's file has changed, so asking is cheap.
Result<std::string> kernel_name(const KernelSource& source);

/// Whether `get_kernel` would download nothing.
bool kernel_is_at_hand(const Cache& cache, const KernelSource& source);

Result<Kernel> get_kernel(const Cache& cache, const KernelSource& source, const Progress& progress);
Result<void> discard_damaged_kernel(const Cache& cache, const KernelSource& source);

}  // namespace unclone::image
