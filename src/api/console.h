// Serves the console's files, which are part of the program. They are the same for everybody.
#pragma once

#include "api/proxy/proxy.h"
#include "http/message.h"

namespace unclone::embedded {
/// A tar archive.
std::string_view console();
}  // namespace unclone::embedded

namespace unclone::api {

inline constexpr std::string_view kConsolePath = "/console/";

/// A request that names a sandbox's port stays with `rest`, so no guest's origin has the console.
http::Application with_console(http::Application rest, const proxy::Proxy& proxy);

}  // namespace unclone::api
