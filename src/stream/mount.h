// A FUSE mount that is attached nowhere, so nobody sees it and nothing can leave it behind.
#pragma once

#include "base/io/fd.h"

namespace unclone::stream {

struct Mount {
  /// Without the right to mount, the process enters a user namespace, and must have one thread.
  static Result<Mount> create();
  /// Tries the same in a child, which leaves this process as it is.
  static Result<void> rehearse();

  /// The kernel's requests are read from this.
  Fd device;
  /// The mount lasts while this is open, or any file in it.
  Fd root;
};

}  // namespace unclone::stream
