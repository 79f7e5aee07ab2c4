// The wall clock, which stood still in the snapshot.
#pragma once

#include <cstdint>

#include "base/result.h"

namespace unclone::renew {

Result<void> set_wall_clock(std::int64_t nanoseconds_since_1970);

}  // namespace unclone::renew
