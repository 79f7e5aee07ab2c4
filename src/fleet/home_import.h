// Moving all that a single host has stored into a fleet.
#pragma once

#include "snapshots/repository.h"

namespace unclone::fleet {

/// Everything is encrypted anew, under the fleet's keys. Afterwards the old home no longer opens,
/// as its sandboxes could otherwise run in both. After a failure it is as it was, and after a crash
/// this can be run again.
Result<void> import_home(snapshots::Repository& fleet, const std::string& fleet_id,
                         const std::string& node, const Progress& progress,
                         const config::Settings& single);

}  // namespace unclone::fleet
