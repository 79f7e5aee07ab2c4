// What the hook for libgcrypt needs of getpid.
#pragma once

#include <cstdint>

namespace unclone::runtimes {

struct PidCall {
  const void* caller;
  /// The same for the calls that one run of a function makes.
  const void* frame;
};

/// What the caller gets mixed into its PID. It is 0 for all but libgcrypt.
std::uint32_t pid_salt_for(PidCall call);

}  // namespace unclone::runtimes
