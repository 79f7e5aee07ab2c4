#include "vmm/mapper/write_tracker.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text/units.h"
#include "vmm/page_map.h"

namespace unclone::vmm::mapper {
namespace {

/// It fails for a userfaultfd that has had this call before, too.
bool ask_for_asynchronous_protection(const Fd& userfaultfd) {
  // UFFD_FEATURE_WP_UNPOPULATED and UFFD_FEATURE_WP_ASYNC, which Debian 12's headers predate.
  uffdio_api request{.api = UFFD_API, .features = (1U << 13) | (1U << 15)};
  return ::ioctl(userfaultfd.get(), UFFDIO_API, &request) == 0;
}

Result<void> register_all(const Fd& userfaultfd, std::span<const Extent> addresses) {
  for (const Extent& range : addresses) {
    uffdio_register request{.range = {range.offset, range.length}, .mode = UFFDIO_REGISTER_MODE_WP};
    if (::ioctl(userfaultfd.get(), UFFDIO_REGISTER, &request) != 0)
      return fail_errno("track the writes to the guest's memory");
  }
  return {};
}

/// KVM drops its own mappings of all that a protecting scan covers, so those cover little.
Extents clusters_of(const Extents& runs) {
  constexpr std::uint64_t kLargestGap = 64 * kKiB;
  Extents clusters;
  for (const Extent& run : runs) {
    if (clusters.empty() || run.offset - clusters.back().end() > kLargestGap) {
      clusters.push_back(run);
    } else {
      clusters.back().length = run.end() - clusters.back().offset;
    }
  }
  return clusters;
}

/// Returns the pages that had no protection, as offsets in the guest's memory.
Result<PageMap::Found> protect_again(const PageMap& map, const GuestMemory& memory) {
  PageMap::Found all;
  std::uint64_t start = 0;
  for (const Extent& region : memory.regions()) {
    for (const Extent& cluster : clusters_of(TRY(map.unprotected(region)))) {
      const auto append = [&](Extents& runs, const Extents& more) {
        for (const Extent& run : more)
          append_run(runs, {start + cluster.offset + run.offset, run.length});
      };
      const PageMap::Found found =
          TRY(map.protect({region.offset + cluster.offset, cluster.length}));
      append(all.own, found.own);
      append(all.zeros, found.zeros);
    }
    start += region.length;
  }
  return all;
}

}  // namespace

Result<void> WriteTracker::check_host() {
  const Fd userfaultfd(
      static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY)));
  if (!userfaultfd) return fail_errno("make a userfaultfd");
  if (!ask_for_asynchronous_protection(userfaultfd))
    return fail(Fault::internal, "the kernel lacks the write protection of Linux 6.7");
  const Fd self(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
  if (!Fd(static_cast<int>(::syscall(SYS_pidfd_getfd, self.get(), userfaultfd.get(), 0))))
    return fail_errno("copy a descriptor with pidfd_getfd");
  return {};
}

Result<Extents> WriteTracker::take(const GuestMemory& memory, const Fd& userfaultfd) {
  const bool was_armed = std::exchange(is_armed_, false);
  if (!was_armed) ask_for_asynchronous_protection(userfaultfd);
  const PageMap map = TRY(PageMap::open(memory.vmm()));
  // A mapping of zeros comes without the registration of what it replaces.
  const Extents fresh =
      TRY(memory.in_each_region([&](Extent region) { return map.unregistered(region); }));
  TRY(register_all(userfaultfd, TRY(memory.addresses_of(fresh))));
  const PageMap::Found found = TRY(protect_again(map, memory));
  // When the kernel splits a huge page, it puts its shared page in the place of those that are all
  // zeros. So that page may stand for a write of zeros, and not only for a read.
  const Extents written = unite(found.own, overlap(found.zeros, used_));

  Extents others;
  if (was_armed) {
    others = overlap(fresh, used_);
  } else if (length_of(fresh) == length_of(memory.regions())) {
    others = overlap(TRY(memory.zeroed()), used_);
  } else {
    // Pages were protected before, and nobody may have heard of them.
    others = TRY(memory.changed(used_));
  }
  Extents changed = unite(written, others);
  note_used(changed);
  is_armed_ = true;
  return changed;
}

}  // namespace unclone::vmm::mapper
