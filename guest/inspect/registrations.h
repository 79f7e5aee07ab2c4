// What a process has asked to have overwritten at a restore, through unclone.h or MADV_WIPEONFORK,
// and what its hooks have noted.
//
// Any user's process may have written the tables. Their addresses are only ever applied to the
// process that they were read from, and only to memory that it could write itself.
#pragma once

#include "inspect/frozen_process.h"
#include "inspect/generators.h"

namespace unclone::inspect {

/// Past these, the rest of a process's ranges are left alone and it counts as uncovered.
inline constexpr std::size_t kMostRanges = 200'000;
inline constexpr std::uint64_t kMostRangeBytes = std::uint64_t{64} << 20;
/// Generators mark a page or two. More than this is a program's data, which it would miss.
inline constexpr std::uint64_t kLargestWipeOnFork = std::uint64_t{1} << 20;

Generators read_registrations(const FrozenProcess& process);

}  // namespace unclone::inspect
