// The host key that a running SSH server presents.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace unclone::probes {

/// Goes as far into the key exchange as the server's first reply, which holds its Ed25519 key
/// (RFC 4253 and RFC 8731). That takes no cryptography, and a fraction of ssh-keyscan's time.
Result<std::string> fetch_ssh_host_key(std::uint16_t port);

}  // namespace unclone::probes
