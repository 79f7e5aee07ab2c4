// Makes a guest speak on its TCP connections.
//
// A program that only waits would never learn that new rules have cut its connection, and only the
// guest knows the sequence number that a reset needs. So it is sent an empty segment that is out
// of order, which TCP answers with an acknowledgement. The rules pass that, or reset it.
#pragma once

#include <span>

#include "net/filter/netfilter.h"

namespace unclone::net {

Result<void> provoke_acks(const Fd& name_space, std::span<const Flow> flows);

}  // namespace unclone::net
