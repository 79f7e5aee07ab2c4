// Whether the home's disk has room for more.
//
// Guests never get its last part: a reserve for the catalog and for removals, and room to park the
// largest sandbox. It asks the file system, so what other programs take counts too.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "base/result.h"

namespace unclone::service {

/// Any thread may use it.
class DiskSpace {
 public:
  struct Reading {
    /// Guests may take no more.
    bool is_short() const { return free < reserve + park_room; }
    /// Even a guest that has not grown could find no room for its next write.
    bool is_exhausted() const { return free < reserve / 4; }

    std::uint64_t free = 0;
    std::uint64_t reserve = 0;
    std::uint64_t park_room = 0;
  };
  /// Counts as taken for as long as somebody holds it.
  using Claim = std::shared_ptr<void>;

  /// The folders may be on different disks, and the fullest counts. Without a `reserve` it is a
  /// twentieth of the disk, from 128 MiB to 2 GiB.
  DiskSpace(std::vector<Path> folders, std::optional<std::uint64_t> reserve)
      : folders_(std::move(folders)), reserve_(reserve) {}

  Reading read() const;
  /// For bytes that are about to be written.
  Result<Claim> admit(std::uint64_t wanted);
  /// The same for a park, which may use most of the reserve.
  Result<void> admit_park(std::uint64_t wanted) const;
  void set_park_room(std::uint64_t bytes) { park_room_ = bytes; }

  /// For work that can only be called off. It is told by the next `announce_shortage`.
  std::stop_token next_shortage();
  void announce_shortage();

 private:
  const std::vector<Path> folders_;
  const std::optional<std::uint64_t> reserve_;
  std::atomic<std::uint64_t> park_room_ = 0;
  std::atomic<std::uint64_t> claimed_ = 0;
  std::mutex mutex_;
  std::stop_source shortage_;
};

}  // namespace unclone::service
