// The agent's listener, on a machine whose control channel is vsock.
#pragma once

#include <cstdint>

#include "base/io/fd.h"

namespace unclone::agent {

Result<Fd> listen_on_vsock(std::uint32_t port);

/// The host's new connection, greeted. It is closed if there is none, or if it is not the host's.
Fd accept_host(const Fd& listener, const Fd& previous);

}  // namespace unclone::agent
