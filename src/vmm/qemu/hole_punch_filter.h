// Lets QEMU give back the pages that a guest has freed.
//
// QEMU first punches a hole in the memory file, and drops its private copy of the pages only if
// that worked. Our file is sealed and shared, so the hole must not be made. This seccomp filter has
// the call report success and do nothing. The pages then read as the image's again, which is
// harmless in memory that the guest has declared free, unless the guest counts on it being zero:
// such a guest (init_on_free) must not be given free-page reporting. No disk may rely on punching
// holes either.
#pragma once

#include <string>

#include "base/result.h"

namespace unclone::vmm::qemu {

Result<std::string> make_hole_punch_filter();

}  // namespace unclone::vmm::qemu
