// Bringing a booted guest to the state that its template's snapshot is to hold.
#pragma once

#include "base/progress.h"
#include "image/recipe.h"
#include "vm/guest.h"

namespace unclone::sandbox {

/// Applies the recipe's user, directory and init. Then starts its processes, and waits until its
/// `ready` command succeeds or, without one, until they are idle. A process may exit with 0, as a
/// daemon does; any other status is an error.
Result<void> warm_up(vm::Guest& guest, const image::Recipe& recipe, const Progress& progress);

/// The same in a sandbox that was booted on its disk. Its files matter more than its processes, so
/// a failure is only added to its `boot_notice`.
void start_processes_after_boot(vm::Guest& guest);

/// The same in a clone, for the processes with on_clone = "restart", whose originals were killed.
Result<void> restart_processes(const vm::Guest& guest);

}  // namespace unclone::sandbox
