// What a request asks for in its headers.
#pragma once

#include "http/message.h"
#include "wire/files.h"

namespace unclone::api::envd {

/// Where E2B keeps a file's metadata among its extended attributes.
inline constexpr const char* kMetadataPrefix = "user.e2b.";

/// Empty if the request names none.
Result<std::string> named_user(const http::Request& request);

Result<std::optional<Milliseconds>> timeout_of(const http::Request& request);

/// For the files that it uploads.
Result<wire::Attributes> metadata_in(const http::Request& request);

/// Empty if the request has none.
std::string query_of(const http::Request& request, std::string_view name);

}  // namespace unclone::api::envd
