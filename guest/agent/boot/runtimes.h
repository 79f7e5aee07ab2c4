// Putting the hooks of guest/runtimes where the guest's programs find them.
#pragma once

#include <string>
#include <vector>

#include "base/io/fd.h"

namespace unclone::agent {

/// They come with the agent, in the initramfs, and are mounted into the guest's root.
inline constexpr const char* kRuntimesInInitramfs = "/runtimes";
inline constexpr const char* kRuntimesFolder = "/usr/lib/unclone";

/// After the switch to the guest's root, where the image's links lead to what they mean.
Result<void> mount_runtimes(const Fd& folder_in_initramfs);
/// The image's own entries in /etc/ld.so.preload stay.
Result<void> install_runtimes();

/// musl's loader reads no /etc/ld.so.preload, so in an image that has it this adds to LD_PRELOAD.
std::vector<std::string> with_hooks(std::vector<std::string> environment);

}  // namespace unclone::agent
