// Running one of the host's programs to its end.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/process/child.h"

namespace unclone {

using LineSink = std::function<void(std::string_view line)>;

/// Returns the tool's standard output. A failure quotes its last lines.
/// `on_line` sees the lines of both streams as they come.
Result<std::string> run_tool(Command command, Deadline deadline, const LineSink& on_line = {});

/// Starts a command. The process must stay with the caller.
using Starter = std::function<Result<Child*>(Command command)>;

/// The same, for a tool that the caller starts. It has `time_to_clean_up` if it must be stopped.
/// With none, whatever is left of its group is killed too when it ends.
Result<std::string> follow_tool(Command command, const Starter& start, Deadline deadline,
                                const LineSink& on_line, Milliseconds time_to_clean_up);

}  // namespace unclone
