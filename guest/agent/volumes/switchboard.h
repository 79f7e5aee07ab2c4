// The thread that has the channel, once a guest has volumes.
//
// The agent's own thread may itself be waiting for a file on a volume, so it cannot be the one that
// hears the answer. This one takes the calls for volumes, and passes all others on.
#pragma once

#include "agent/port.h"

namespace unclone::agent {

/// Takes over the host's connection, and makes `port` the way to the new thread. `first` is the
/// call that asks for volumes.
Result<void> start_switchboard(Port& port, wire::Frame first);

}  // namespace unclone::agent
