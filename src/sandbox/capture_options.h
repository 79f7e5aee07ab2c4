// How a snapshot is to be taken.
#pragma once

#include <cstdint>
#include <functional>

#include "base/result.h"

namespace unclone::sandbox {

enum class Workload : std::uint8_t {
  frozen,
  /// What other stacks do. It is for the controls of the audit and the benchmark, and for a guest
  /// that has no workload yet.
  running,
};

struct CaptureOptions {
  Workload workload = Workload::frozen;
  /// The disk gets what is in the page cache, so that it is whole without the memory.
  bool flush = false;
  /// Takes the disk alone.
  bool cold = false;
  /// Copies nothing. The VM stays paused, and must do so for as long as the snapshot is used.
  bool in_place = false;
  /// The clones that will start from it at once.
  std::size_t copies = 0;
  /// Asked for the host memory that the snapshot needs, before the guest is disturbed.
  std::function<Result<void>(std::uint64_t bytes)> admit_memory;
};

}  // namespace unclone::sandbox
