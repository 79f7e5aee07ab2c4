// The system calls that a confined program may make.
#pragma once

#include <string>

#include "base/result.h"
#include "jail/needs.h"

namespace unclone::jail {

/// A compiled allow list. Any other call fails with ENOSYS, as on an older kernel, which libraries
/// know how to do without. Each kind is compiled once.
Result<std::string> system_call_filter(const Needs& needs);

}  // namespace unclone::jail
