// A sandbox's disk, or a layer that was made from a build's disk or from an image.
#pragma once

#include <memory>

#include "diff/file_system.h"

namespace unclone::diff {

/// As it would be after a replay of its journal. It writes nothing.
Result<std::unique_ptr<FileSystem>> open_ext4(Medium& medium);

}  // namespace unclone::diff
