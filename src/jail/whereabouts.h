// Which process works in a folder.
//
// /proc tells, unless the process has ended its first thread, as a hostile one may. So its owner
// also leaves a note in the folder, before the process is given anything that could take it over.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/result.h"

namespace unclone::jail {

/// Empty if the process is gone, or hides.
Path working_folder(pid_t pid);

Result<void> note_process(const Path& folder, pid_t pid);
/// Nothing once that very process has ended, whoever has its number then.
std::optional<pid_t> noted_process(const Path& folder);

}  // namespace unclone::jail
