// A volume's files as the bodies of requests and responses.
#pragma once

#include "api/v1/call.h"
#include "volume/held_file.h"

namespace unclone::api::v1 {

/// The body is cut off if the file is rewritten in place meanwhile.
Result<Response> send_file(std::unique_ptr<volume::HeldFile> file, std::uint64_t offset);

/// The answer is what `answer` makes of the finished file, or else has no body.
Response receive_file(std::unique_ptr<volume::NewFile> file,
                      std::function<Response(const volume::Entry&)> answer = {});

}  // namespace unclone::api::v1
