// The host name: in the kernel, in /etc/hostname, and on the agent's own line of /etc/hosts.
#pragma once

#include <string>

#include "base/result.h"

namespace unclone::renew {

inline constexpr const char* kHostsFile = "/etc/hosts";

/// The lines of /etc/hosts that are not the agent's.
Result<std::string> read_other_hosts();

}  // namespace unclone::renew
