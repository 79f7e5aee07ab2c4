#include "volume/locks.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

namespace unclone::volume {
namespace {

constexpr std::size_t kMostHolders = 512;
constexpr std::size_t kMostRanges = 256;
constexpr std::uint64_t kEndOfFile = INT64_MAX;

Result<struct flock> to_flock(LockedRange range) {
  if (range.first > range.last || range.last > kEndOfFile ||
      (range.type != F_RDLCK && range.type != F_WRLCK && range.type != F_UNLCK)) {
    return system_failure(EINVAL, "lock that range");
  }
  struct flock lock{};
  lock.l_type = static_cast<short>(range.type);
  lock.l_start = static_cast<off_t>(range.first);
  lock.l_len = range.last == kEndOfFile ? 0 : static_cast<off_t>(range.last - range.first + 1);
  return lock;
}

Result<bool> lock_on_host(const Fd& file, bool is_flock, LockedRange range) {
  struct flock lock = TRY(to_flock(range));
  int operation = range.type == F_WRLCK ? LOCK_EX : LOCK_SH;
  if (range.type == F_UNLCK) operation = LOCK_UN;
  if ((is_flock ? ::flock(file.get(), operation | LOCK_NB)
                : ::fcntl(file.get(), F_OFD_SETLK, &lock)) == 0) {
    return true;
  }
  if (errno == EAGAIN) return false;
  return fail_errno("lock a file");
}

std::vector<LockedRange> with_range(const std::vector<LockedRange>& ranges, LockedRange added) {
  std::vector<LockedRange> all;
  for (const LockedRange& old : ranges) {
    if (old.type == added.type && old.first <= added.last + 1 && added.first <= old.last + 1) {
      added = {std::min(old.first, added.first), std::max(old.last, added.last), old.type};
      continue;
    }
    if (old.first < added.first)
      all.push_back({old.first, std::min(old.last, added.first - 1), old.type});
    if (old.last > added.last)
      all.push_back({std::max(old.first, added.last + 1), old.last, old.type});
  }
  if (added.type != F_UNLCK) all.push_back(added);
  return all;
}

}  // namespace

std::list<Locks::Holder>::iterator Locks::find(const LockRecord& who) {
  return std::ranges::find_if(holders_, [&](const Holder& holder) {
    const LockRecord& record = holder.record;
    return record.node == who.node && record.owner == who.owner && record.is_flock == who.is_flock;
  });
}

Result<bool> Locks::take_again(Holder& holder) {
  if (holder.file) return true;
  const Fd& shared = *TRY(files_.use(holder.record.node, false));
  if (!holder.allowed) holder.allowed = allowance_.take(1);
  if (!holder.allowed || !files_.is_held(holder.record.node))
    return system_failure(ENOLCK, "lock a file");
  // Only a descriptor that could write takes a write lock.
  Result<Fd> file = system_failure(EROFS, "lock a file");
  if (!mount_.read_only && !holder.record.is_flock) file = mount_.folder->open(shared, O_RDWR);
  if (!file) file = TRY(mount_.folder->open(shared, O_RDONLY, !mount_.read_only));
  for (const LockedRange& range : holder.record.ranges) {
    if (!TRY(lock_on_host(*file, holder.record.is_flock, range))) return false;
  }
  holder.file = *std::move(file);
  return true;
}

Result<bool> Locks::set(const LockRecord& who, LockedRange range) {
  if (who.is_flock) range = {0, kEndOfFile, range.type};
  TRY(to_flock(range));
  auto holder = find(who);
  if (holder == holders_.end()) {
    if (range.type == F_UNLCK) return true;
    if (holders_.size() >= kMostHolders) return system_failure(ENOLCK, "lock a file");
    holder = holders_.insert(holders_.end(), {who, {}, {}});
  }
  std::vector<LockedRange>& ranges = holder->record.ranges;
  const auto change = [&]() -> Result<bool> {
    std::vector<LockedRange> after = with_range(ranges, range);
    if (after.size() > kMostRanges) return system_failure(ENOLCK, "lock a file");
    // Linux too gives up a flock before it takes one of the other type.
    if (who.is_flock) ranges.clear();
    if (range.type != F_UNLCK && !TRY(take_again(*holder))) return false;
    if (holder->file && !TRY(lock_on_host(holder->file, who.is_flock, range))) return false;
    ranges = std::move(after);
    return true;
  };
  Result<bool> done = change();
  if (ranges.empty()) holders_.erase(holder);
  return done;
}

Result<LockedRange> Locks::test(const LockRecord& who, LockedRange range) {
  struct flock lock = TRY(to_flock(range));
  const auto own = find(who);
  const Fd& file =
      own != holders_.end() && own->file ? own->file : *TRY(files_.use(who.node, false));
  if (::fcntl(file.get(), F_OFD_GETLK, &lock) != 0) return fail_errno("test a lock");
  const std::uint64_t first = lock.l_start;
  return LockedRange{first, lock.l_len == 0 ? kEndOfFile : first + lock.l_len - 1,
                     static_cast<std::uint32_t>(lock.l_type)};
}

void Locks::release_if(const std::function<bool(const LockRecord&)>& test) {
  holders_.remove_if([&](const Holder& holder) { return test(holder.record); });
}

std::vector<LockRecord> Locks::records() const {
  std::vector<LockRecord> all;
  for (const Holder& holder : holders_) all.push_back(holder.record);
  return all;
}

void Locks::restore(const std::vector<LockRecord>& records) {
  const auto is_sound = [](LockedRange range) { return to_flock(range).has_value(); };
  for (const LockRecord& record : records) {
    if (holders_.size() < kMostHolders && record.ranges.size() <= kMostRanges &&
        files_.is_held(record.node) && std::ranges::all_of(record.ranges, is_sound)) {
      holders_.push_back({record, {}, {}});
    }
  }
}

bool Locks::reclaim() {
  bool has_all = true;
  for (Holder& holder : holders_) has_all = take_again(holder).value_or(false) && has_all;
  return has_all;
}

bool Locks::has_lost(NodeId node) const {
  return std::ranges::any_of(
      holders_, [&](const Holder& holder) { return holder.record.node == node && !holder.file; });
}

}  // namespace unclone::volume
