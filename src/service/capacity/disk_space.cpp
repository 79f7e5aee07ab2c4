#include "service/capacity/disk_space.h"

#include <algorithm>
#include <filesystem>

#include "base/text/units.h"

namespace unclone::service {

DiskSpace::Reading DiskSpace::read() const {
  Reading tightest{.free = UINT64_MAX};
  for (const Path& folder : folders_) {
    std::error_code missing;
    const std::filesystem::space_info space = std::filesystem::space(folder, missing);
    if (missing || space.available >= tightest.free) continue;
    const auto share = std::clamp<std::uint64_t>(space.capacity / 20, 128 * kMiB, 2 * kGiB);
    tightest = {space.available, reserve_.value_or(share), park_room_};
  }
  return tightest;
}

Result<DiskSpace::Claim> DiskSpace::admit(std::uint64_t wanted) {
  const std::scoped_lock lock(mutex_);
  const Reading now = read();
  if (now.free < now.reserve + now.park_room + claimed_ + wanted) {
    return fail(Fault::no_space,
                "the host's disk has no room for {} more: {} is free, of which {} is the "
                "disk_reserve, and {} is kept for parks and for copies under way",
                format_size(wanted), format_size(now.free), format_size(now.reserve),
                format_size(now.park_room + claimed_));
  }
  claimed_ += wanted;
  return Claim(this, [wanted](DiskSpace* self) { self->claimed_ -= wanted; });
}

Result<void> DiskSpace::admit_park(std::uint64_t wanted) const {
  const Reading now = read();
  if (now.free >= (now.reserve / 4) + wanted) return {};
  return fail(Fault::no_space, "the host's disk has no room for a park: {} is free",
              format_size(now.free));
}

std::stop_token DiskSpace::next_shortage() {
  const std::scoped_lock lock(mutex_);
  return shortage_.get_token();
}

void DiskSpace::announce_shortage() {
  std::unique_lock lock(mutex_);
  std::stop_source told = std::exchange(shortage_, {});
  lock.unlock();
  told.request_stop();
}

}  // namespace unclone::service
