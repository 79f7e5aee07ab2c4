// A layer that Unclone ships, such as Debian in `base`. Those are never compressed.
#pragma once

#include <memory>

#include "diff/file_system.h"

namespace unclone::diff {

/// Null if the medium holds another kind of file system.
Result<std::unique_ptr<FileSystem>> open_erofs(Medium& medium);

}  // namespace unclone::diff
