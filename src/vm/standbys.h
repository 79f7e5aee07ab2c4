// VMMs that were started ahead of need, each in its cell and on its closed link.
//
// A standby has no snapshot yet: no device state, no patch and an empty disk. So it is nobody's
// descendant, and serves any create, fork or resume of its tenant on its image.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "base/process/tasks.h"
#include "vm/slot.h"

namespace unclone::vm {

/// In its folder, for whoever wonders why a VMM belongs to no sandbox.
inline constexpr const char* kStandbyMark = "standby";

/// Any thread may use it.
class Standbys {
 public:
  /// `start` gives the slot a VMM. It runs on a thread of its own.
  using Start = std::function<Result<VmSlot>(const VmSlotPlan&)>;
  Standbys(std::size_t most, Start start, Progress progress)
      : most_(most), start_(std::move(start)), progress_(std::move(progress)) {}

  std::optional<VmSlot> take(const VmSlotPlan& plan);
  /// Starts one in the background, unless there is one. The oldest makes room for it.
  void order(const VmSlotPlan& plan);

  /// Ends those that have waited too long, or whose image is no longer loaded.
  void drop_stale();
  /// Ends all of them, and those that are starting.
  void drop_all();
  /// Returns when none is starting.
  void wait(Deadline deadline) { starting_.wait(deadline); }
  /// Ends all of them, and starts no more.
  void close(Deadline deadline);

  /// The host memory that they hold.
  std::uint64_t memory();

 private:
  struct Standby {
    std::uint64_t number = 0;
    VmSlotPlan plan;
    Deadline expiry;
    /// Empty while it starts.
    std::optional<VmSlot> slot;
    std::uint64_t memory = 0;
    /// A restore came for it too early.
    bool was_missed = false;
  };

  /// False if it has been dropped meanwhile.
  bool wait_to_start(std::uint64_t number);
  void deliver(std::uint64_t number, Result<VmSlot> slot);
  template <class Test>
  void drop_if(const Test& test);

  const std::size_t most_;
  const Start start_;
  const Progress progress_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t orders_ = 0;
  /// Oldest first.
  std::list<Standby> standbys_;
  Tasks starting_{most_};
};

}  // namespace unclone::vm
