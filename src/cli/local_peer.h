// Which user of this machine is at the other end of a TCP connection on loopback.
#pragma once

#include "base/io/fd.h"

namespace unclone::cli {

/// Refuses all but the user that we run as, whoever ran sudo to become that, and root.
/// `connection` is an accepted IPv4 socket.
Result<void> check_peer_is_us(const Fd& connection);

}  // namespace unclone::cli
