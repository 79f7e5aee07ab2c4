#include "scan/issued/known_traces.h"

#include "base/text/units.h"

namespace unclone::scan {

std::optional<Extents> KnownTraces::recall(const std::string& source, const std::string& sought) {
  std::string key = source + sought;
  const std::scoped_lock lock(mutex_);
  if (const auto found = recent_.find(key); found != recent_.end()) return found->second;
  const auto found = earlier_.extract(key);
  if (found.empty()) return std::nullopt;
  keep(std::move(key), found.mapped());
  return found.mapped();
}

void KnownTraces::remember(const std::string& source, const std::string& sought, Extents traces) {
  const std::scoped_lock lock(mutex_);
  keep(source + sought, std::move(traces));
}

void KnownTraces::keep(std::string key, Extents traces) {
  constexpr std::uint64_t kMostRecentBytes = 32 * kMiB;
  constexpr std::uint64_t kBytesOfEntry = 200;
  if (recent_bytes_ > kMostRecentBytes) {
    earlier_ = std::exchange(recent_, {});
    recent_bytes_ = 0;
  }
  recent_bytes_ += kBytesOfEntry + (traces.size() * sizeof(Extent));
  recent_.insert_or_assign(std::move(key), std::move(traces));
}

}  // namespace unclone::scan
