// Names the packages that draw from the system, and keep what they drew.
//
// Before a draw, this follows the bytes through the code of its callers to the place where they, or
// something made from them, will be stored. That place is noted as a gap while its owner lives. So
// the bytes themselves are never seen, and the note is there before they are.
//
// A buffer is noted wherever it is stored. A small value is noted only if it looks like one value
// for the whole process. The ID of a request does not: it is stored again and again, or among
// others. A small pool differs from that in how the code takes from it.
#pragma once

#include <cstddef>

namespace unclone::runtimes {

/// The size to give for opening /dev/urandom.
inline constexpr std::size_t kWholeDevice = 0;

/// The running Python code is about to draw. This may leave an exception set.
void find_holder(std::size_t size);

/// The running Python code has asked to be called in the child of a fork(2). If its package also
/// draws, it is taken to hold something. The callback is never run for a clone, in which threads,
/// locks and descriptors live on.
void suspect_holder();

}  // namespace unclone::runtimes
