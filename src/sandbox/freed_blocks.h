// Giving the blocks that a guest has freed back to the host, while its workload runs.
//
// Firecracker's disks have no discard, so the host asks the agent which blocks are free. That list
// is stale at once. But the disk notes every write from before the question on, and spares those
// blocks, and a guest reads no block that it has not written since it was free. So nothing stands
// still, and a discard may come at any later time, or never. A guest that lies loses its own data.
#pragma once

#include "base/text/units.h"
#include "vm/guest.h"

namespace unclone::sandbox {

/// A disk that holds less is not worth a question.
inline constexpr std::uint64_t kLeastWorthAsking = 8 * kMiB;

/// It does nothing for an old agent, and pauses the VM of a plain disk for a moment. With `flush`,
/// it also gets the blocks that were freed in the last few seconds.
Result<void> discard_freed_blocks(const vm::Guest& guest, bool flush, Deadline deadline);

/// A discard only hides the blocks of a sealed delta. This replaces one such delta with a copy that
/// lacks them.
class DeltaRewrite {
 public:
  /// Empty if none is worth it.
  static Result<std::optional<DeltaRewrite>> plan(disk::Disk& disk);

  /// What `copy` writes.
  std::uint64_t bytes() const;
  /// Others may use the disk meanwhile.
  Result<void> copy(const Path& work);
  /// To the same disk. It does nothing if that has other deltas by now.
  Result<void> apply(disk::Disk& disk) const;

 private:
  DeltaRewrite(delta::Stack seen, std::size_t at) : seen_(std::move(seen)), at_(at) {}

  /// The sealed deltas, beneath one that stands for the blocks which have been zeroed since.
  delta::Stack seen_;
  std::size_t at_;
  delta::Stack rewritten_;
};

}  // namespace unclone::sandbox
