// Copying a folder with all that a container engine or an overlay may have noted in it.
#pragma once

#include "base/result.h"

namespace unclone::agent {

/// Copies what is in `from` into the folder `to`, with owners, modes, times, extended attributes,
/// hard links and special files. Nothing else may be changing either.
Result<void> copy_tree(const Path& from, const Path& to);

}  // namespace unclone::agent
