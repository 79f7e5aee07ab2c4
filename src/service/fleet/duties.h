// Joining a fleet, and what a node must keep doing for it.
#pragma once

#include "service/service.h"

namespace unclone::service {

/// Takes over the sandboxes of this home's last daemon. Until `recover` has killed the VMs that are
/// no longer theirs, the warden hears nothing of the new lease.
Result<void> join_fleet(Service& service, std::string address, Peers& peers);

/// `rejoin` is called, with the VMs killed, if the fleet ends the lease.
void follow_lease(Service& service, std::function<void()> rejoin);

/// For a daemon that stops. It keeps its lease, for a successor, if any VM runs on.
Result<void> leave_fleet(Service& service);

catalog::NodeLoad current_load(Service& service);

/// Whether this daemon does the chores of the catalog and the store as a whole. It is the live node
/// with the oldest lease. Each of those chores is safe if two believe that.
bool leads(Service& service);

/// Tells the warden to spare a running sandbox, if that counts against no limit.
Result<void> note_limits(Service& service, const SandboxId& id);
/// Takes that back. It must succeed before the sandbox is given another place.
Result<void> forget_limits(Service& service, Resident& resident);

/// Writes this node's events to the catalog, and with `fetch` reads the fleet's.
Result<void> exchange_events(Service& service, bool fetch);

}  // namespace unclone::service
