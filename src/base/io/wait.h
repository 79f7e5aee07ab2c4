// Waits that end at a deadline, or when the process is told to stop.
//
// A stop signal kills nothing. It makes every wait fail with Fault::interrupted, so the stack
// unwinds and destructors remove the VMs and files that were in use.
#pragma once

#include <poll.h>

#include <span>
#include <string_view>

#include "base/deadline.h"
#include "base/io/fd.h"
#include "base/result.h"

namespace unclone {

/// From now on SIGINT, SIGTERM and SIGHUP interrupt waits, and SIGPIPE and SIGXFSZ are ignored.
void catch_stop_signals();
/// The stop signal that arrived, or 0.
int stop_signal();
Result<void> check_interrupted();

/// Waits until one of `fds` has an event. `what` completes "timed out waiting for ...".
Result<void> wait_for_any(std::span<pollfd> fds, Deadline deadline, std::string_view what);
Result<void> wait_readable(const Fd& fd, Deadline deadline, std::string_view what);

/// Lets time pass between two tries of something that announces no event.
Result<void> back_off(Milliseconds duration);

}  // namespace unclone
