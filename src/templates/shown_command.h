// A command in the VM of a build, whose output the builder's user sees.
#pragma once

#include "templates/build_options.h"
#include "vm/command.h"

namespace unclone::templates {

inline constexpr Milliseconds kLongestStep = 2h;

/// Takes a line with the secrets masked. An error quotes only those for which it returns true.
using LineSink = std::function<bool(const std::string& line)>;

/// Requires success. Without `show`, the lines are details of the build's progress.
Result<void> run_shown(const vm::Guest& guest, wire::StartProcess command,
                       const BuildOptions& options, const vm::InputSource& input = {},
                       const LineSink& show = {}, Deadline deadline = kLongestStep);

}  // namespace unclone::templates
