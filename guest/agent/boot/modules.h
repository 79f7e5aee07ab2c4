// The kernel's command line, and its modules.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace unclone::agent {

/// What follows `start` in the kernel argument that begins with it.
std::optional<std::string> kernel_argument(std::string_view start);

/// Loads the initramfs's modules in the order of their names.
Result<void> load_modules();

/// Before the switch to the guest's root: puts modprobe, and the modules on `disk`, into the folder
/// of the runtimes.
Result<void> mount_module_disk(const std::string& disk);
/// After it: has the kernel load them on demand, and shows them where programs look.
Result<void> offer_modules();

}  // namespace unclone::agent
