// The doctor's checks of what runs guests: the back ends, KVM, the guests' kernel, vmgenid, and
// the tracking of writes to memory.
#pragma once

#include "cli/doctor/check.h"
#include "config/settings.h"

namespace unclone::cli {

/// It boots the guests' kernel for the verdicts that the cache lacks, but never downloads one.
std::vector<Check> check_vmms(const config::Settings& settings);

}  // namespace unclone::cli
