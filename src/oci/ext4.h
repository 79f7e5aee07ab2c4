// Writing a tree as an ext4 file system, with libext2fs. It needs no privilege and mounts nothing.
#pragma once

#include "base/io/fd.h"
#include "oci/tree.h"

namespace unclone::oci {

/// The tree becomes the folder "upper". The bytes depend on the tree alone. Uses up `spool`.
Result<void> write_ext4(const Node& root, const Fd& spool, const Path& file);

}  // namespace unclone::oci
