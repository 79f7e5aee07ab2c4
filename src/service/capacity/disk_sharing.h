// Whether a new sandbox's disk will share the deltas of its snapshot, or be a copy of them.
#pragma once

#include <atomic>

#include "disk/disk.h"

namespace unclone::service {

/// That shows only when a disk is made, so it goes by the last that was seen. Before the first, it
/// expects a copy. Any thread may use it.
class DiskSharing {
 public:
  void note(const disk::Disk& latest) { is_expected_ = latest.is_served(); }
  bool is_expected() const { return is_expected_; }

 private:
  std::atomic<bool> is_expected_ = false;
};

}  // namespace unclone::service
