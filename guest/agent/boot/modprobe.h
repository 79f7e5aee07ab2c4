// The agent's program under the name `modprobe`. The kernel runs it when it wants a module, so that
// works in any image. It is also the command, in an image that has none.
#pragma once

#include <span>
#include <string_view>

namespace unclone::agent {

/// Where the disk with the kernel's modules is mounted, whatever the image has in /lib/modules.
inline constexpr const char* kModuleFolder = "/usr/lib/unclone/modules";

/// Returns the exit status.
int modprobe(std::span<const std::string_view> arguments);

}  // namespace unclone::agent
