// Moving all that a single host has stored into a fleet.
#pragma once

#include "sandbox/host.h"

namespace unclone::sandbox {

/// Everything is encrypted anew, under the fleet's keys. Afterwards the old home no longer opens,
/// as its sandboxes could otherwise run in both. After a failure it is as it was, and after a crash
/// this can be run again.
Result<void> move_in(Host& fleet, const Settings& single);

}  // namespace unclone::sandbox
