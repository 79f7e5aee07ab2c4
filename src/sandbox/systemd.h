// A guest whose init is systemd.
#pragma once

#include "base/progress.h"
#include "vm/guest.h"

namespace unclone::sandbox {

Result<bool> runs_systemd(const vm::Guest& guest);

/// Waits until the boot has finished. Units that failed are told of, and are no error.
Result<void> wait_for_systemd(const vm::Guest& guest, Milliseconds timeout,
                              const Progress& progress);

/// In a clone, after the thaw. systemd and journald keep the machine ID and the boot ID in memory,
/// and read them again only when they start.
Result<void> renew_systemd(const vm::Guest& guest);

}  // namespace unclone::sandbox
