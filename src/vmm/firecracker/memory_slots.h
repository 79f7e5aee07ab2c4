// Where a Firecracker keeps its guest's memory.
//
// Its API does not say, and one request both maps the memory and loads the devices, which read and
// write it. So it is held at the ioctl by which it hands each region to KVM: there the addresses
// are known, and nothing has looked at the memory yet.
#pragma once

#include <functional>

#include "jail/gate.h"
#include "vmm/firecracker/exchange.h"
#include "vmm/guest_memory.h"

namespace unclone::vmm::firecracker {

Result<jail::Gate> make_slot_gate();

using WhileHeld = std::function<Result<void>(const GuestMemory&)>;

/// Sees `exchange` through, which is a request that makes the VM. Returns the regions.
Result<std::vector<Extent>> watch_slots(const jail::Gate& gate, const Exchange& exchange, pid_t pid,
                                        std::uint64_t size, const WhileHeld& while_held);

}  // namespace unclone::vmm::firecracker
