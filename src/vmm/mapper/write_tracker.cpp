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

void append_at(Extents& all, std::uint64_t start, const Extents& runs) {
  for (const Extent& run : runs) append_run(all, {start + run.offset, run.length});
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

void WriteTracker::start_over(const Extents& image_data, Extents patch) {
  is_armed_ = false;
  used_ = unite(image_data, patch);
  own_ = std::move(patch);
}

Result<Extents> WriteTracker::take(const GuestMemory& memory, const Fd& userfaultfd) {
  const bool was_armed = std::exchange(is_armed_, false);
  const PageMap map = TRY(PageMap::open(memory.vmm()));
  Extents zeroed;
  if (was_armed) {
    // A mapping of zeros comes without the registration of what it replaces.
    zeroed = TRY(memory.in_each_region([&](Extent region) { return map.unregistered(region); }));
    TRY(register_all(userfaultfd, TRY(memory.addresses_of(zeroed))));
  } else {
    ask_for_asynchronous_protection(userfaultfd);
    TRY(register_all(userfaultfd, memory.regions()));
    zeroed = TRY(memory.zeroed());
  }

  Extents own;
  Extents written;
  std::uint64_t start = 0;
  for (const Extent& region : memory.regions()) {
    const PageMap::Own found = TRY(map.own_pages(region));
    Extents protected_now;
    for (const Extent& cluster : clusters_of(found.written)) {
      append_at(protected_now, cluster.offset,
                TRY(map.protect({region.offset + cluster.offset, cluster.length})));
    }
    append_at(own, start, unite(found.all, protected_now));
    append_at(written, start, unite(found.written, protected_now));
    start += region.length;
  }

  Extents changed =
      unite(unite(was_armed ? written : own, without(own_, own)), overlap(zeroed, used_));
  note_used(changed);
  own_ = std::move(own);
  is_armed_ = true;
  return changed;
}

}  // namespace unclone::vmm::mapper
