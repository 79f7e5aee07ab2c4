// Lets Firecracker save a VM's devices without its memory.
//
// It has no request for that, and its snapshots of changed pages need KVM's dirty log, which slows
// the guest. So it is told to write the memory to /dev/null, which takes no time as the kernel
// reads none of it. It also sets that file's length, which /dev/null refuses: this seccomp filter
// has that call report success and do nothing. It cannot do so for the flush that follows, as a
// guest's flush of its disk is the same call.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace unclone::vmm::firecracker {

Result<std::string> make_capture_filter(std::uint64_t memory_size);

}  // namespace unclone::vmm::firecracker
