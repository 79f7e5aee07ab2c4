// A process's output and input, between the agent and an HTTP body.
#pragma once

#include "api/v1/call.h"
#include "wire/processes.h"

namespace unclone::api::v1 {

Json process_json(const wire::ProcessInfo& process);

/// Lines of type start, then stdout and stderr, then exit or error. When it is dropped, `reader`
/// detaches and the process runs on in the background.
std::shared_ptr<http::Source> stream_output(std::shared_ptr<service::Resident> resident,
                                            const wire::ProcessInfo& process, std::uint64_t reader,
                                            wire::Cursor from);

std::shared_ptr<http::Sink> stream_input(std::shared_ptr<service::Resident> resident,
                                         std::uint32_t process, bool close_at_end);

}  // namespace unclone::api::v1
