// A process's output and input, between the agent and an HTTP body.
#pragma once

#include "api/v1/call.h"
#include "service/state/instance.h"
#include "wire/processes.h"

namespace unclone::api::v1 {

Json process_json(const wire::ProcessInfo& process);

/// A reader that no other stream has.
std::uint64_t new_reader();

/// Turns a process's output into a piece of a body. It runs on any thread, and must not block.
using OutputForm = std::function<http::Source::Piece(const Result<wire::Output>&)>;

/// `opening`, and then a piece for each read, up to the exit or an error. When it is dropped, the
/// reader detaches and the process runs on in the background.
std::shared_ptr<http::Source> stream_output(std::shared_ptr<service::Instance> instance,
                                            const wire::ReadOutput& first, std::string opening,
                                            OutputForm form);

/// The same, as lines of type start, then stdout and stderr, then exit or error.
std::shared_ptr<http::Source> stream_output(std::shared_ptr<service::Instance> instance,
                                            const wire::ProcessInfo& process, std::uint64_t reader,
                                            wire::Cursor from);

std::shared_ptr<http::Sink> stream_input(std::shared_ptr<service::Instance> instance,
                                         std::uint32_t process, bool close_at_end);

}  // namespace unclone::api::v1
