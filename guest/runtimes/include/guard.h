// What a hook tells the agent about a statistical generator that the program can seed, or draw
// from, without the hook's knowledge. As notes.h, it has no versions.
#pragma once

#include <array>
#include <cstdint>

namespace unclone::notes {

/// An action of an unclone_range, whose `witness` is the address of a Guard: the range is refilled
/// in a fresh clone, if the guard held at the capture.
inline constexpr std::uint32_t kGuarded = 24;

struct Guard {
  /// The address of 32 bits that tell whether the seed is still the system's, or 0 if it always is.
  std::uint64_t flag = 0;
  /// If it is not 0, `flag` has a pointer, and the bits are this far behind where that points.
  std::uint32_t pointed_offset = 0;
  /// It is the system's if the bits under the mask are one of the values.
  std::uint32_t mask = 0;
  std::array<std::uint32_t, 2> values{};
  /// The code that loads a small state and stores it back. A thread that is frozen there would undo
  /// the refill, so the agent lets it run on first.
  std::uint64_t draw_start = 0;
  std::uint64_t draw_end = 0;

  void set_draw(const void* start, std::uint64_t size) {
    draw_start = reinterpret_cast<std::uint64_t>(start);
    draw_end = draw_start + size;
  }
};

}  // namespace unclone::notes
