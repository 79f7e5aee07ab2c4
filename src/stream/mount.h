// A FUSE mount that is attached nowhere, so nobody sees it and nothing can leave it behind.
#pragma once

#include "base/io/fd.h"

namespace unclone::stream {

struct Mount {
  /// Without the right to mount, the process enters a user namespace, and must have one thread.
  static Result<Mount> create();
  /// The same for a process with threads, which stays as it is. The server can be any process.
  static Result<Mount> create_apart();

  /// The kernel's requests are read from this.
  Fd device;
  /// The mount lasts while this is open, or any file in it.
  Fd root;
};

}  // namespace unclone::stream
