// The option --volume.
#pragma once

#include "cli/client.h"

namespace unclone::cli {

/// From "NAME:PATH[:ro]", or "FOLDER:PATH[:ro]" with a folder of this host that starts with '.' or
/// '/'.
Result<Json> mounts_json(const Client& client, const std::vector<std::string>& arguments);

}  // namespace unclone::cli
