// From the initramfs to a usable system.
#pragma once

#include "base/io/fd.h"

namespace unclone::agent {

Result<void> mount_kernel_folders();

/// Makes the root an overlay: the first disk is written to, and the others are read-only layers,
/// lowest first. With no disks, the initramfs stays the root. Returns the root folder of the
/// first disk, if there is one.
Result<Fd> enter_root();

Result<void> tune_kernel();

}  // namespace unclone::agent
