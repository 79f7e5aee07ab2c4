// Which sandbox and port a request is for.
#pragma once

#include "base/id.h"
#include "http/message.h"

namespace unclone::api::proxy {

inline constexpr std::string_view kNoListener =
    "ports have no URL while the daemon has no TCP listener; run 'unclone shutdown' and then "
    "'unclone serve --listen 8080', or use 'unclone port-forward'";

struct Destination {
  SandboxId sandbox;
  std::uint16_t port = 0;
  /// Then the guest's pages have an origin of their own. Otherwise they come from the API's.
  bool by_hostname = false;
};

/// Empty for a request to the API itself.
std::optional<Result<Destination>> destination_of(const http::Request& request,
                                                  std::string_view domain);

/// PORT-sb-DIGITS.DOMAIN: one label, so that one wildcard certificate covers all.
std::string port_hostname(const SandboxId& id, std::uint16_t port, std::string_view domain);

Result<std::uint16_t> parse_port(std::string_view text);

/// Empty if the request has none. `name` is in lower case.
std::string_view header_of(const http::Request& request, std::string_view name);

}  // namespace unclone::api::proxy
