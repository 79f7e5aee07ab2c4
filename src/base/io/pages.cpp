#include "base/io/pages.h"

#include <sys/mman.h>

#include "base/text/units.h"

namespace unclone {

Result<Pages> Pages::allocate(std::vector<Extent> extents) {
  std::uint64_t size = 0;
  for (const Extent& extent : extents) size += extent.length;
  Pages pages;
  if (size == 0) return pages;
  void* const start =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return fail_errno("allocate {} for guest pages", format_size(size));
  ::madvise(start, size, MADV_DONTDUMP);
  ::madvise(start, size, MADV_HUGEPAGE);  // Fewer page faults while a guest is paused.
  pages.extents_ = std::move(extents);
  pages.bytes_ = {static_cast<char*>(start), size};
  return pages;
}

Pages::~Pages() {
  if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

Result<void> Pages::for_each(const PieceSink& sink) const {
  std::string_view rest = bytes();
  for (const Extent& extent : extents_) {
    TRY(sink(extent.offset, rest.substr(0, extent.length)));
    rest.remove_prefix(extent.length);
  }
  return {};
}

}  // namespace unclone
