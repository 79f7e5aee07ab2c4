// A VM's writable disk, which lies in the VM's folder and outlives both the VM and this process.
#pragma once

#include "base/io/work_folder.h"
#include "delta/stack.h"

namespace unclone::disk {

/// The name by which a VMM opens it, in the VM's folder.
inline constexpr const char* kDiskFile = "disk";

struct Usage {
  std::uint64_t size = 0;
  /// What it takes up on the host.
  std::uint64_t used = 0;
  /// The part of that which another sandbox or a loaded snapshot has too.
  std::uint64_t shared = 0;
};

/// One thread at a time may control it. Dropping it leaves its files to the folder's owner.
class Disk {
 public:
  /// An empty one, for a VMM that may start before `fill`. Deltas are kept under `work`.
  static Result<std::unique_ptr<Disk>> create(const WorkFolder& folder, std::uint64_t size,
                                              const Path& work);
  /// That of a VM which runs: one that an earlier process left, or that booted on a plain file.
  static Result<std::unique_ptr<Disk>> open(const WorkFolder& folder, const Path& work);

  Disk() = default;
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  virtual ~Disk() = default;

  /// Gives an empty disk its content, before the guest runs.
  virtual Result<void> fill(const delta::Stack& content) = 0;
  /// All that it holds now will survive a power cut, with the names in its folder.
  virtual Result<void> sync() = 0;

  /// Its content at this instant. The VM must be paused. With `stays_paused` the result is only
  /// good for as long as the VM is, and nothing is copied.
  virtual Result<delta::Stack> seal(bool stays_paused) = 0;
  /// Goes on with `merged` in the place of what `seal` last gave, whose content is the same. The
  /// guest may be running.
  virtual Result<void> replace(const delta::Stack& merged) = 0;
  /// Gives those blocks back to the host. The guest must have no use for them until this returns.
  virtual Result<void> discard(const Extents& blocks) = 0;
  /// The guest may be running, and its VMM must then be told.
  virtual Result<void> grow(std::uint64_t size) = 0;

  /// Any thread may ask.
  virtual Usage usage() const = 0;
};

/// What a VM that has ended left in its folder: at least all that its guest had flushed. The result
/// is good for as long as nothing writes there.
Result<delta::Stack> recover(const WorkFolder& folder, const Path& work);

}  // namespace unclone::disk
