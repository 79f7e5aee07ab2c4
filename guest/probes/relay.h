// Keeps the probe programs within reach where all that one can do is run a command.
//
// A program's input and output are FIFOs in the current folder, named after it. It holds both ends
// of each, so it outlives the command that started it and waits for the next.
#pragma once

#include <span>
#include <string>

#include "base/result.h"

namespace unclone::probes {

/// Starts a program in a session of its own, and returns its first line.
/// A null pointer must follow `arguments`, as it does in argv.
Result<std::string> start_program(const std::string& name, std::span<char*> arguments);

/// The same for a server, which says nothing.
Result<std::string> start_server(std::span<char*> arguments);

Result<std::string> ask_program(const std::string& name, const std::string& request);

}  // namespace unclone::probes
