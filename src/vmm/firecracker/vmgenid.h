// Keeps a guest from hearing that it was restored.
//
// Firecracker has no switch for vmgenid: every load writes a new ID into the guest's memory and
// raises an interrupt. But the guest's driver reseeds only if it then reads an ID that differs. So
// the memory that holds the firmware's tables is read before the load, and put back after it.
#pragma once

#include "vmm/guest_memory.h"

namespace unclone::vmm::firecracker {

Result<Pages> read_firmware(const GuestMemory& memory);

/// Fails if the load changed nothing there, as the ID is then somewhere else.
Result<void> put_back_firmware(const GuestMemory& memory, const Pages& before);

}  // namespace unclone::vmm::firecracker
