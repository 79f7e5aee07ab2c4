// The threads that answer a VMM. One always waits, so that a flush or a slow read holds up nothing
// else. When the disk is idle the others end, and their buffers go back to the host.
#pragma once

#include "disk/server/overlay.h"

namespace unclone::disk {

/// Once in a process, which they end when the VMM has closed the disk. They use SIGALRM, which this
/// blocks for the caller.
Result<void> start_workers(const Fd& device, Overlay& disk);

}  // namespace unclone::disk
