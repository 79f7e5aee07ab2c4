// What a process has asked to have overwritten at a restore, through unclone.h or MADV_WIPEONFORK.
//
// Any user's process may have written the tables. Their addresses are only ever applied to the
// process that they were read from, and only to memory that it could write itself.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "base/process/memory_map.h"

namespace unclone::renew {

struct Range {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  /// With random bytes, and otherwise with zeros.
  bool refill = false;
  bool fresh_only = false;
  /// A second address that gets the same bytes, or 0.
  std::uint64_t witness = 0;
};

struct Registrations {
  /// Past these, the rest of a process's ranges are left alone and it counts as uncovered.
  static constexpr std::size_t kMostRanges = 200'000;
  static constexpr std::uint64_t kMostBytes = std::uint64_t{64} << 20;
  /// Generators mark a page or two. More than this is a program's data, which it would miss.
  static constexpr std::uint64_t kLargestWipeOnFork = std::uint64_t{1} << 20;

  std::vector<Range> ranges;
  /// What the process says that it has seen to.
  std::set<std::string, std::less<>> covered;
  /// The first reason for which it is not covered, if it has any.
  std::string gap;
};

/// That many bytes of the process's memory, or nothing if any cannot be read.
using MemoryReader =
    std::function<std::optional<std::string>(std::uint64_t address, std::uint64_t size)>;

Registrations read_registrations(std::span<const Mapping> map, const MemoryReader& read);

}  // namespace unclone::renew
