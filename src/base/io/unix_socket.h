// Unix stream sockets, at paths of any length.
#pragma once

#include "base/io/fd.h"

namespace unclone {

/// Replaces whatever is at `path`.
Result<Fd> listen_unix(const Path& path);
/// The socket is non-blocking.
Result<Fd> connect_unix(const Path& path);
/// Whether that is why it failed, rather than a shortage that may pass.
bool nobody_listens(const Error& error);

}  // namespace unclone
