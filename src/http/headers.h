// Reading lists of headers, and writing messages.
#pragma once

#include "http/message.h"

namespace unclone::http {

// A `name` or `token` is in lower case, and matches any.
std::vector<std::string_view> values_of(const HeaderList& headers, std::string_view name);
/// Whether a header that is a list with commas holds `token`.
bool has_token(const HeaderList& headers, std::string_view name, std::string_view token);

/// Without those that are about one connection, or say where the body ends.
HeaderList end_to_end(const HeaderList& headers);

/// The protocols that the request asks to switch to, or nothing.
std::string upgrade_of(const Request& request);

std::string format_head(std::string_view first_line, const HeaderList& headers);
/// All of it but what its source gives.
std::string format_response(const Request& request, const Response& response, bool keep_alive);
/// Empty `data` makes the last chunk.
std::string format_chunk(std::string_view data);

}  // namespace unclone::http
