// What the hooks tell the agent beyond unclone.h. A guest gets both from one build, and keeps both
// through every snapshot, so this has no versions.
#pragma once

#include <unclone.h>

#include <array>
#include <cstdint>

namespace unclone::notes {

/// An action of an unclone_range: like UNCLONE_UNCOVERED, for a generator that makes keys.
inline constexpr std::uint32_t kCryptographicGap = 6;
/// Another: all that the module at this address draws from the system is seen to.
inline constexpr std::uint32_t kAccountedFor = 7;
/// Another: every restore sets each byte of the range to 1.
inline constexpr std::uint32_t kRaise = 16;

/// One instruction that asks the system for random bytes of one size.
struct DrawSite {
  /// Written first. 0 if the entry is free.
  std::uint64_t caller;
  /// The one that drew last.
  std::uint64_t thread;
  std::uint32_t size;
  std::uint32_t flags;
  /// Without those that a hook has accounted for.
  std::uint32_t count;
  /// How often that thread has drawn in a row, and the most that any has.
  std::uint16_t run;
  std::uint16_t longest_run;
};

/// It lies among the variables of preload.so, where the agent finds it by its mark. Registering it
/// would take system calls, which a program's seccomp filter may punish.
struct DrawTable {
  static constexpr std::uint64_t kMark = 0x2173'7761'7264'6e75;
  std::uint64_t mark = kMark;
  std::uint64_t has_overflowed = 0;
  std::array<DrawSite, 96> sites{};
};

/// The first table of preload.so's registrations, which is found in the same way. Making another
/// takes system calls, which would show in a shell's start.
struct FirstTable {
  static constexpr std::uint64_t kMark = 0x2173'6567'6e61'726e;
  static constexpr std::uint32_t kCount = 16;
  std::uint64_t mark = kMark;
  unclone_table table = {UNCLONE_TABLE_FORMAT, kCount, 0, nullptr};
  std::array<unclone_range, kCount> entries{};
};

}  // namespace unclone::notes
