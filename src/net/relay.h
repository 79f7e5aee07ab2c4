// A link's way out where this process may not route: a process that takes the packets that the
// link's rules have let pass, and makes their connections with the host's ordinary sockets.
//
// It decides nothing, and has no power over the link. A guest's packets may take it over, so it
// runs in a cell. It outlives this process as a VM does, and ends with the guest's TAP.
#pragma once

#include "jail/cell.h"

namespace unclone::net {

/// The only argument with which this program is a relay.
inline constexpr const char* kRelayCommand = "relay-packets";

/// Gives a link's namespace `relayed_way_out`, which goes when the relay does.
Result<jail::Cell> start_relay(const Fd& name_space, const jail::Settings& confinement);

/// What the relay's process does.
Result<void> relay_packets();

}  // namespace unclone::net
