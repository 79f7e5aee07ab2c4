// The host's memory, as its kernel reports it.
#pragma once

#include <cstdint>

#include "base/result.h"

namespace unclone {

struct HostMemory {
  /// The machine's, or the limit of the container that we run in if that is less.
  std::uint64_t total = 0;
  std::uint64_t available = 0;
};

Result<HostMemory> read_host_memory();

}  // namespace unclone
