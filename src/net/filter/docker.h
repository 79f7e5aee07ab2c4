// Docker makes the host drop what it forwards, and an accept in our table cannot undo a drop in
// another. It keeps the chain DOCKER-USER for exceptions.
#pragma once

#include "base/io/fd.h"

namespace unclone::net {

/// Adds or removes our two rules there. Without the chain or the iptables program there is
/// nothing to do.
Result<void> set_docker_exceptions(const Fd& host, bool wanted);

/// Whether the older iptables is in use, whose changes nftables does not count.
bool legacy_iptables_in_use(const Fd& host);

}  // namespace unclone::net
