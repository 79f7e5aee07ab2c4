// A file's content and changes, between the agent and an HTTP body.
#pragma once

#include "api/v1/call.h"
#include "wire/files.h"

namespace unclone::api::v1 {

/// Reads the first piece before it returns, so that a file which cannot be read is a plain error.
Result<std::shared_ptr<http::Source>> download(const std::shared_ptr<service::Resident>& resident,
                                               const wire::Place& place, std::uint64_t offset);

/// An upload that is cut short leaves the file as it was.
std::shared_ptr<http::Sink> upload(std::shared_ptr<service::Resident> resident, wire::Place place,
                                   std::optional<std::uint32_t> mode);

/// A line of type start once the watch is in place, and then a line for each change.
Result<std::shared_ptr<http::Source>> watch(const std::shared_ptr<service::Resident>& resident,
                                            const wire::StartWatch& request);

}  // namespace unclone::api::v1
