// The names that this process has for the files of deltas, which are in the clear.
#pragma once

#include <memory>

#include "base/result.h"

namespace unclone::delta {

/// In a folder under `work`. The name is removed when its last holder drops it.
Result<std::shared_ptr<const Path>> new_name(const Path& work);

/// For a process that is about to end without unwinding. Running VMs keep their own links.
void remove_all_names();

}  // namespace unclone::delta
