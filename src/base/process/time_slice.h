// How soon a thread that wakes gets a core that a guest keeps busy.
#pragma once

#include <chrono>

namespace unclone {

/// A request passes between threads several times, and each time it would wait for a guest's slice
/// to end. A thread with a shorter slice goes first, and gets no more time in all.
inline constexpr std::chrono::microseconds kShortSlice{200};
inline constexpr std::chrono::microseconds kUsualSlice{0};

/// For this thread and those that it starts. It makes only system calls, and does nothing before
/// Linux 6.12 or under a real-time policy.
void ask_for_time_slice(std::chrono::nanoseconds slice);

}  // namespace unclone
