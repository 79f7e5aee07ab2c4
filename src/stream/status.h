// How much of a streamed file has arrived.
#pragma once

#include <optional>

#include "base/result.h"

namespace unclone::stream {

struct Status {
  std::uint64_t arrived = 0;
  /// The bytes of data in the file, without its holes.
  std::uint64_t total = 0;
  /// Failures in the background do not count.
  std::uint64_t failed_reads = 0;
  /// Why the last of them failed.
  std::optional<Error> failure;

  bool complete() const { return arrived == total; }
};

}  // namespace unclone::stream
