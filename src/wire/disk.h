// The calls about the file system on a guest's writable disk.
#pragma once

#include <vector>

#include "base/io/sparse.h"
#include "wire/lifecycle.h"

namespace unclone::wire {

/// Waits until the guest's kernel has seen that the disk is that large, and makes the file system
/// fill it. Fault::invalid means that only a resize from outside can help.
struct GrowDisk {
  static constexpr Kind kKind = Kind::grow_disk;
  using Reply = Done;

  std::uint64_t size = 0;
};

/// Made once after each boot. It takes the folders of container engines off the overlay, and for
/// that may have to copy to the disk all that the layers hold there.
struct MountContainerStorage {
  static constexpr Kind kKind = Kind::mount_container_storage;
  using Reply = Done;
};

/// A reply covers at least this much of its range, or else all of it.
inline constexpr std::uint64_t kLeastListed = std::uint64_t{8} << 20;

struct FreeBlocks {
  /// In bytes, and in order. Each block was free at some moment during the call, and would have
  /// stayed free after a power cut. The workload may have taken it since.
  std::vector<Extent> runs;
  /// How far the list got.
  std::uint64_t end = 0;
};

/// What was freed in the last seconds is left out, unless a Flush came first.
struct ListFreeBlocks {
  static constexpr Kind kKind = Kind::list_free_blocks;
  using Reply = FreeBlocks;

  Extent range;
};

inline constexpr std::uint32_t kFirstToListFreeBlocks = 4;

}  // namespace unclone::wire
