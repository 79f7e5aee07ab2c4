// The sandboxes and snapshots that a shell's completion offers.
#pragma once

#include "cli/help/outline.h"

namespace unclone::cli {

/// Those that begin with `typed`. It starts no daemon, and gives none if there is no quick answer.
std::vector<std::string> known_names(Referent referent, const std::string& typed);

}  // namespace unclone::cli
