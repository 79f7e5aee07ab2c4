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

}  // namespace unclone::agent
