// A guest's writable disk.
#pragma once

#include <cstdint>

#include "base/result.h"
#include "jail/settings.h"

namespace unclone::image {

/// A sandbox's disk needs one to survive a crash. A build's must have none, as it becomes a layer
/// while it is mounted.
enum class Journal : bool { without, with };

/// An empty ext4 file system, with as few used blocks as can be. One with a journal can grow while
/// it is mounted.
Result<void> make_blank_disk(const Path& path, std::uint64_t size, Journal journal);

/// Mends a disk that was still mounted when its guest ended.
Result<void> repair_disk(const Path& disk, const jail::Settings& confinement = {});

/// Enlarges a disk and its file system. After a failure the disk is of no more use.
Result<void> grow_disk(const Path& disk, std::uint64_t size,
                       const jail::Settings& confinement = {});

/// Makes a read-only layer from the flushed disk of a build. Blocks that are not in use are left
/// out, so what the build deleted is gone. The disk is left readable by all, so its folder must be
/// private.
Result<void> make_layer(const Path& disk, const Path& layer,
                        const jail::Settings& confinement = {});

}  // namespace unclone::image
