// The Model Context Protocol on standard input and output. It knows nothing of sandboxes.
#pragma once

#include "cli/mcp/tool.h"

namespace unclone::cli::mcp {

/// Returns when the input ends, and no call is under way any more. Calls run side by side.
Result<void> serve(const Tools& tools, const std::string& instructions);

}  // namespace unclone::cli::mcp
