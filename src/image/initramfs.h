// The first file system of a guest: the agent as /init, and the kernel modules that it loads.
#pragma once

#include "image/kernel.h"

namespace unclone::image {

Result<void> write_initramfs(const Kernel& kernel, const Path& path);

}  // namespace unclone::image
