// Reading lists of headers, and writing messages.
#pragma once

#include "http/message.h"

namespace unclone::http {

// A `name` or `token` is in lower case, and matches any.
std::vector<std::string_view> values_of(const HeaderList& headers, std::string_view name);
/// Whether a header that is a list with commas holds `token`.
bool has_token(const HeaderList& headers, std::string_view name, std::string_view token);

/// In place of all that have its name.
void set_header(HeaderList& headers, std::string_view name, std::string_view value);
/// Whether it may be a method, or a header's name.
bool is_token(std::string_view text);

/// The host, without brackets, and the port of "HOST[:PORT]". The port is 0 if there is none. An
/// IPv6 address needs no brackets then. What is malformed is all host.
std::pair<std::string_view, std::uint16_t> split_authority(std::string_view text);
std::string join_authority(std::string_view host, std::uint16_t port);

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
