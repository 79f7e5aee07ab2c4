// The ext4 file system beneath the root's overlay, which no path leads to.
#pragma once

#include "base/io/fd.h"
#include "wire/disk.h"

namespace unclone::agent {

class WritableDisk {
 public:
  /// `root` is closed in a guest that has no disks.
  explicit WritableDisk(Fd root) : root_(std::move(root)) {}

  Result<wire::Done> answer(const wire::GrowDisk& request) const;
  Result<wire::FreeBlocks> answer(const wire::ListFreeBlocks& request) const;

 private:
  Result<void> remount(const char* options) const;

  Fd root_;
};

}  // namespace unclone::agent
