// A guest's network: a link of its own, or none on a host that allows no way to make one.
#pragma once

#include <memory>

#include "sandbox/guest.h"
#include "sandbox/host.h"

namespace unclone::sandbox {

/// The rules that a template or a snapshot gives, or else the host's.
net::Egress egress_or_default(const Host& host, const std::optional<net::Egress>& given);

/// Refuses rules that this host would not enforce.
Result<void> check_egress(const Host& host, const net::Egress& egress);

/// The link, which is null on a host that has none, belongs to the machine's guest.
/// Nothing passes before `set_egress`.
Result<std::unique_ptr<net::Link>> plug_in(Host& host, vmm::Machine& machine,
                                           const net::Egress& likely);

/// Takes over the link of a guest that an earlier process left running.
Result<void> adopt_link(Host& host, Guest& guest);

Result<void> set_egress(Guest& guest, const net::Egress& egress);

/// The IPv4 addresses that one process makes repeat only after four million.
wire::Addresses make_addresses();

}  // namespace unclone::sandbox
