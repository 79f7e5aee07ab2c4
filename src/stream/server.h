// The process that serves a streamed file.
#pragma once

#include <functional>
#include <string>

#include "base/io/fd.h"
#include "stream/source.h"

namespace unclone::stream {

/// Hands the file, or the reason why there is none, to `receive` at the other end of `socket`.
/// Ends the process once the last descriptor and mapping of the file are gone.
///
/// The process must have one thread, since it may have to enter a user namespace. `make_source`
/// runs after that, with the same user and group, and may start threads.
[[noreturn]] void serve(Fd socket, const Options& options,
                        const std::function<Result<Source>()>& make_source);

}  // namespace unclone::stream
