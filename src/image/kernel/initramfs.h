// The first file system of a guest: the agent as /init, the runtimes' hooks and the kernel modules.
#pragma once

#include "image/kernel.h"
#include "vmm/vmm.h"

namespace unclone::image {

/// Writes it into the VM's folder, and returns all that a VMM needs to boot.
Result<vmm::Boot> prepare_boot(const Kernel& kernel, const WorkFolder& folder);

}  // namespace unclone::image
