// unclone ls and stats
#pragma once

#include "cli/subcommand.h"

namespace unclone::cli {

void declare_overview(const Subcommand& unclone);

}  // namespace unclone::cli
