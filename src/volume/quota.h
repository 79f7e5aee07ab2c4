// What a folder holds, and whether it may hold more.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>

#include "base/io/fd.h"

namespace unclone::volume {

/// A file counts with its length, holes too, in whole blocks. Each name counts as a file.
struct Usage {
  std::uint64_t bytes = 0;
  std::uint64_t files = 0;
};

inline constexpr std::uint64_t kCountedBlock = 4096;

std::uint64_t bytes_for_length(std::uint64_t length);
std::uint64_t bytes_for(const struct stat& status);
Result<Usage> count_usage(std::span<const Fd* const> tops);

struct Limits {
  /// Without one, only the disk limits it.
  std::optional<Usage> quota;
  /// The bytes that must stay free on the folder's disk. Any thread may call it.
  std::function<std::uint64_t()> reserve;
};

/// As `df` shows it.
struct Space {
  Usage total;
  Usage free;
};

/// Of the disk that `file` is on, less the reserve.
Result<Space> space_on_disk(const Fd& file, const Limits& limits);

}  // namespace unclone::volume
