// The journal of an ext4 file system that is mounted. After a flush, the latest version of much of
// its metadata is only there. libext2fs does not read it, and e2fsck would need a copy of the disk.
#pragma once

#include "diff/file_system.h"

namespace unclone::diff {

/// The blocks that its committed transactions replace. `journal` is where its file lies.
Result<LoggedBlocks> read_journal(Medium& medium, const Runs& journal);

}  // namespace unclone::diff
