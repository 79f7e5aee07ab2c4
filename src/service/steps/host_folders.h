// Which folders of the host its owner may mount in a sandbox.
#pragma once

#include "config/config.h"

namespace unclone::service {

/// Returns the folder's path without links. Refuses one that the daemon cannot use, and one through
/// which a guest would reach what the daemon keeps from all guests.
Result<Path> check_host_folder(const config::Config& config, const Path& folder, bool read_only);

}  // namespace unclone::service
