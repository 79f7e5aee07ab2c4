// A read-only file whose pages arrive on demand, as the process that uses it sees it.
//
// A process of its own serves the file (server.h), so that it outlives the daemon. Unless the
// server has the right to mount, only processes with its user and group can use the file.
#pragma once

#include <optional>

#include "base/deadline.h"
#include "base/io/fd.h"
#include "stream/status.h"

namespace unclone::stream {

/// Whether this host can serve such a file, and if not, why. It forks, so remember the answer.
Result<void> check_host();

/// The file, open for reading, or the error of the server at the other end of `socket`.
/// The socket can be closed afterwards.
Result<Fd> receive(const Fd& socket, Deadline deadline);

/// Also true for a file whose server has died.
bool is_streamed(const Fd& file);
Result<Status> status_of(const Fd& file);

}  // namespace unclone::stream
