// The Firecracker back end, for production. It needs KVM, and root as its own jailer does.
#pragma once

#include "vmm/vmm.h"

namespace unclone::vmm::firecracker {

inline constexpr const char* kProgram = "firecracker";

/// Fails if `program` is not a Firecracker that can be used here. It boots nothing.
Result<std::unique_ptr<Vmm>> open(const Path& program);

}  // namespace unclone::vmm::firecracker
