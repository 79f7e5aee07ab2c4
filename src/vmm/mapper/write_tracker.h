// Finds the pages of a guest's memory that have changed since it last looked.
//
// It write-protects the pages that are mapped, in the asynchronous way of Linux 6.7: a write costs
// a fault that lifts the protection, and nobody is woken. A page that is mapped later has no
// protection either. So it costs no page tables, and a look costs what is mapped.
//
// Two things get past it. A direct read fills a pinned page without a fault, so the caller must
// wait for those that are under way. And MADV_DONTNEED leaves no trace, so the VMM must free memory
// by mapping zeros over it, as it must for the guest's own sake.
#pragma once

#include "base/io/extents.h"
#include "vmm/guest_memory.h"

namespace unclone::vmm::mapper {

class WriteTracker {
 public:
  /// Fails, and says why, if this host cannot track writes.
  static Result<void> check_host();

  /// The guest's memory is newly mapped, and is zeros apart from `data`.
  void start_over(Extents data) {
    forget();
    used_ = std::move(data);
  }
  /// As Vm::take_written. The first call, and one after a failure, report all that is not the
  /// image's. `userfaultfd` must be the same each time, and the VMM must keep it open.
  Result<Extents> take(const GuestMemory& memory, const Fd& userfaultfd);
  /// The next call of `take` is like the first.
  void forget() { is_armed_ = false; }
  /// For pages that were written or found changed in another way, and may be read as they are now.
  void note_used(const Extents& pages) { used_ = unite(used_, pages); }

 private:
  bool is_armed_ = false;
  /// All but these have been zeros at every look.
  Extents used_;
};

}  // namespace unclone::vmm::mapper
