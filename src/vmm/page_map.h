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
  /// `mapping`. Uses `scan` where the kernel has it, and else `walk`.
  Result<std::vector<Extent>> private_pages(Extent mapping) const;

  /// Linux 6.7's PAGEMAP_SCAN, whose cost follows the pages in use and not the mapping's size.
  Result<std::vector<Extent>> scan(Extent mapping) const;
  enum class Which : std::uint8_t { written, mapped };
  /// Reads the entry of every page.
  Result<std::vector<Extent>> walk(Extent mapping, Which which = Which::written) const;

 private:
  explicit PageMap(Fd file) : file_(std::move(file)) {}

  Fd file_;
};

}  // namespace unclone::vmm
