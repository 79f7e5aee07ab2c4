// What this host can do, what it lacks, and the command that mends it.
#pragma once

#include <string>
#include <vector>

#include "cli/doctor/check.h"
#include "config/settings.h"

namespace unclone::cli {

/// Downloads nothing, and builds no image.
std::vector<Check> check_host(const config::Settings& settings);

}  // namespace unclone::cli
