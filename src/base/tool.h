// Running one of the host's programs to its end.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/child.h"

namespace unclone {

using LineSink = std::function<void(std::string_view line)>;

/// Returns the tool's standard output. A failure quotes its last lines.
/// `on_line` sees the lines of both streams as they come.
Result<std::string> run_tool(Command command, Deadline deadline, const LineSink& on_line = {});

}  // namespace unclone
