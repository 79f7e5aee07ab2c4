// One guest's locks on the files of one mount.
//
// They are locks of the host's kernel, so other guests and the host's own programs see them. They
// end with this object, and its successor takes them again from their records. One that somebody
// else has by then is lost, until it is free again.
#pragma once

#include <list>

#include "volume/open_files.h"

namespace unclone::volume {

/// These two lie in snapshots: fields may only be appended.
struct LockedRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  /// F_RDLCK, F_WRLCK, or in a request F_UNLCK.
  std::uint32_t type = 0;
};

struct LockRecord {
  NodeId node = 0;
  /// The guest's names for who has the lock, and for the open file through which it was taken.
  std::uint64_t owner = 0;
  std::uint64_t handle = 0;
  bool is_flock = false;
  std::vector<LockedRange> ranges;
};

class Locks {
 public:
  Locks(const Mount& mount, OpenFiles& files, Allowance& allowance)
      : mount_(mount), files_(files), allowance_(allowance) {}

  /// False if another lock is in the way. `who` has no ranges.
  Result<bool> set(const LockRecord& who, LockedRange range);
  /// The lock that is in the way, or one of the type F_UNLCK.
  Result<LockedRange> test(const LockRecord& who, LockedRange range);
  void release_if(const std::function<bool(const LockRecord&)>& test);

  std::vector<LockRecord> records() const;
  /// They are lost until `reclaim`.
  void restore(const std::vector<LockRecord>& records);
  /// True if none is lost now.
  bool reclaim();
  bool has_lost(NodeId node) const;

 private:
  struct Holder {
    LockRecord record;
    std::shared_ptr<void> allowed;
    /// Closed while its locks are lost.
    Fd file;
  };

  std::list<Holder>::iterator find(const LockRecord& who);
  Result<bool> take_again(Holder& holder);

  const Mount& mount_;
  OpenFiles& files_;
  Allowance& allowance_;
  std::list<Holder> holders_;
};

}  // namespace unclone::volume
