// The QEMU back end, which runs anywhere: on KVM, or in software emulation.
#pragma once

#include "vmm/vmm.h"

namespace unclone::vmm::qemu {

inline constexpr const char* kProgram = "qemu-system-x86_64";

/// Fails, saying how to install it, if no QEMU of version 7.2 or later is on PATH.
Result<std::unique_ptr<Vmm>> open(Accelerator accelerator);

}  // namespace unclone::vmm::qemu
