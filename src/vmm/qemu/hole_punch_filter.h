// Lets a QEMU that has no mapper give back the pages that a guest has freed.
//
// QEMU first punches a hole in the memory file, and drops its private copy of the pages only if
// that worked. Our file is sealed and shared, so the hole must not be made: this seccomp filter has
// the call report success and do nothing. The pages then read as the image's again. The guest
// zeroed them as it freed them and counts on that, so the call succeeds only where the image has a
// hole already. Elsewhere it fails, and the VM keeps its zeroed copy.
//
// No disk may rely on punching holes.
#pragma once

#include "vmm/verified_image.h"

namespace unclone::vmm::qemu {

Result<std::string> make_hole_punch_filter(const VerifiedImage& image);

}  // namespace unclone::vmm::qemu
