// What every guest has, whatever its image holds or lacks. All of it is for the boot.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/result.h"

namespace unclone::agent {

/// Makes `path` lead to a folder. A link that leads nowhere gets its target, and anything else that
/// is in the way is removed.
Result<void> force_folder(const Path& path);

/// Mounts on `target`, which is made a folder first.
Result<void> mount_at(const Path& target, const char* type, unsigned long flags,
                      const std::string& options = {}, const std::string& source = {});

/// After the switch to the guest's root: /run and /tmp.
Result<void> populate_root();
/// Then the files in /etc.
Result<void> populate_etc();

}  // namespace unclone::agent
