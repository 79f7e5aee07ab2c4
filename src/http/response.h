// Writing a response.
#pragma once

#include "http/message.h"

namespace unclone::http {

/// All of it but what its source gives.
std::string format_response(const Request& request, const Response& response, bool keep_alive);

}  // namespace unclone::http
