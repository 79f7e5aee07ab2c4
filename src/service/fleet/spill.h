// The children of a fork that start on other nodes. Their snapshot travels through the store.
#pragma once

#include "service/fleet/placement.h"

namespace unclone::service {

/// Where one node asks another to start them.
inline constexpr const char* kSpillTarget = "/node/children";

/// Starts the reserved children: the last ones as `shares` says, and the others through
/// `start_here`. After a failure nothing is left of any, unless a node that has some is out of
/// reach.
Result<std::vector<SandboxRecord>> spill(
    Service& service, std::span<const SandboxRecord> planned, std::span<const Share> shares,
    const Wishes& wishes, const std::function<Result<Clone>(const SandboxRecord&)>& start_here);

/// The other node's side. `request` is the body that was sent to kSpillTarget.
Result<void> take_spill(Service& service, std::string_view request);

}  // namespace unclone::service
