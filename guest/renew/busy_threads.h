// Threads that were frozen in the middle of a generator's work. What such a thread has in its
// registers would undo a renewal, so it runs on a little before the capture.
#pragma once

#include <functional>

#include "base/deadline.h"
#include "renew/census.h"

namespace unclone::renew {

/// Thaws the workload, lets it run for a moment, and freezes it again.
using RunOn = std::function<Result<void>()>;
/// Who is in the frozen workload now.
using Recount = std::function<Result<Census>()>;

/// Looks inside every process of a frozen workload, again and again while a thread is busy. Threads
/// that are no longer busy are held, or a program with many would never be caught at rest. After
/// `patience` the last look stands, with the gaps that it has.
Result<void> look_when_at_rest(Census& census, const RunOn& run_on, const Recount& recount,
                               Deadline patience);

}  // namespace unclone::renew
