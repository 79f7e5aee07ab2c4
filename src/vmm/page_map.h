// Which pages of a private file mapping a process has written (Linux's /proc/PID/pagemap).
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/io/extents.h"

namespace unclone::vmm {

class PageMap {
 public:
  static Result<PageMap> open(pid_t pid);

  /// The runs of pages that are resident or swapped and no longer the file's, as offsets into
  /// `mapping`. Uses a scan where the kernel has that, and else `walk`.
  Result<std::vector<Extent>> private_pages(Extent mapping) const;

  enum class Which : std::uint8_t { written, mapped };
  /// Reads the entry of every page.
  Result<std::vector<Extent>> walk(Extent mapping, Which which = Which::written) const;

  // These need Linux 6.7's PAGEMAP_SCAN, whose cost follows the pages in use.

  /// The pages that are mapped or swapped out, and not write-protected.
  Result<Extents> unprotected(Extent mapping) const;
  struct Found {
    Extents own;
    /// The kernel's shared page of zeros is mapped there.
    Extents zeros;
  };
  /// Write-protects those, and returns them but for a file's. It takes several times as long.
  Result<Found> protect(Extent mapping) const;
  /// The parts that no userfaultfd has registered for asynchronous write protection.
  Result<Extents> unregistered(Extent mapping) const;

 private:
  explicit PageMap(Fd file) : file_(std::move(file)) {}

  Fd file_;
};

}  // namespace unclone::vmm
