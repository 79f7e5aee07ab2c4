// The same job many times, a few at a time.
#pragma once

#include <functional>

#include "base/result.h"

namespace unclone {

/// Runs `job` for 0 to `count` - 1. After a failure no more are begun, and it is the one returned.
Result<void> in_parallel(std::size_t count, std::size_t at_a_time,
                         const std::function<Result<void>(std::size_t)>& job);

}  // namespace unclone
