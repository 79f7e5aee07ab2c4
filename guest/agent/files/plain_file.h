// Files of the guest's that the agent needs. In the place of any there may be a link, a folder, or
// a FIFO or device that would make the agent wait for ever.
#pragma once

#include <string>

#include "base/result.h"

namespace unclone::agent {

/// Empty unless `path` leads to a plain file that can be read.
std::string read_plain_file(const Path& path);

/// Makes `path` itself a plain file with that content, in place of whatever else is there.
Result<void> put_plain_file(const Path& path, std::string_view content);

}  // namespace unclone::agent
