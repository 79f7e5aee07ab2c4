// Handing PID 1 to the image's own init, which then is a part of the workload like any other.
#pragma once

#include <span>

#include "agent/processes/workload.h"

namespace unclone::agent {

/// Returns in a new process, which is the agent from then on. No command may be running.
Result<void> start_init(std::vector<std::string> arguments, Workload& workload,
                        std::span<const std::string> environment);

}  // namespace unclone::agent
