// What the hook for libgcrypt needs of getpid.
#pragma once

#include <cstdint>

namespace unclone::runtimes {

/// What the code at `caller` gets mixed into its PID. It is 0 for all but libgcrypt.
std::uint32_t pid_salt_for(const void* caller);

}  // namespace unclone::runtimes
