// Asking another's proxy for a connection: by HTTP's CONNECT, or by SOCKS5 (RFC 1928 and 1929).
#pragma once

#include "net/proxy/stream.h"
#include "net/proxy/upstream_proxy.h"

namespace unclone::net {

/// `stream` leads to the proxy, and afterwards to `host`, which is a name or an address. `input`
/// holds what has been received and not used.
Result<void> open_tunnel(Stream& stream, std::string& input, const UpstreamProxy& proxy,
                         const std::string& host, std::uint16_t port, Deadline deadline);

}  // namespace unclone::net
