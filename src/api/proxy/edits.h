// What the proxy changes in the headers that it passes on.
#pragma once

#include "api/proxy/destination.h"

namespace unclone::api::proxy {

/// Takes out Unclone's and E2B's headers, Unclone's cookie, and each header whose value is among
/// `credentials`. Says who the client is, in place of what the client says.
void edit_for_guest(http::HeaderList& headers, const Destination& to,
                    std::span<const std::string> credentials, const http::HeaderList& forwarded);
/// Whether `mask` is a host's name or address, with or without a port. "${PORT}" may be in it.
bool is_host_mask(const std::string& mask);
/// Puts `mask` in place of the client's `Host`.
void mask_host(http::HeaderList& headers, const std::string& mask, std::uint16_t port);
/// The X-Forwarded headers for a request.
http::HeaderList forwarded_headers(const http::Request& request);

/// Keeps the guest's answer from acting on other origins, and, if a cookie let the request in,
/// other origins from embedding it.
void edit_for_client(http::HeaderList& headers, const Destination& from, bool by_cookie);

}  // namespace unclone::api::proxy
