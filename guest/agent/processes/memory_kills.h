// Whom the kernel kills for want of memory. Only its log tells that from any other SIGKILL.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/io/fd.h"

namespace unclone::agent {

class MemoryKills {
 public:
  /// Sees those from now on.
  MemoryKills();

  /// Whether that process was one, or without a PID whether there was any. It can be asked once.
  bool include(std::optional<pid_t> pid) const;
  void close() { log_ = Fd(); }

 private:
  Fd log_;
};

}  // namespace unclone::agent
