#include "inspect/registrations.h"

#include <guard.h>
#include <unclone.h>

#include <array>
#include <thread>

#include "support/testing.h"

namespace unclone::inspect {
namespace {

std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uint64_t>(pointer);
}

/// What an agent would find in this process.
Generators own_registrations() {
  return read_registrations(must(FrozenProcess::open(::getpid(), ::getpid(), "unit-tests")));
}

std::ptrdiff_t times_registered(const void* pointer) {
  return std::ranges::count(own_registrations().ranges, address_of(pointer), &Range::address);
}

TEST(Registrations, ARangeIsFoundUntilItIsWithdrawn) {
  static std::array<char, 32> key;
  unclone_range* const entry =
      unclone_register(key.data(), key.size(), UNCLONE_REFILL | UNCLONE_FRESH_ONLY);
  const std::vector<Range> ranges = own_registrations().ranges;
  const auto found = std::ranges::find(ranges, address_of(key.data()), &Range::address);
  ASSERT_NE(found, ranges.end());
  EXPECT_TRUE(found->refill && found->fresh_only && found->size == key.size());
  unclone_withdraw(entry);
  EXPECT_EQ(times_registered(key.data()), 0);
}

TEST(Registrations, ARangeThatDiffersFromItsWitnessIsLeftAlone) {
  static int key = 1;
  static int witness = 1;
  unclone_range* const entry =
      unclone_register_witnessed(&key, sizeof key, UNCLONE_REFILL, &witness);
  EXPECT_EQ(times_registered(&key), 1);
  key = 2;
  EXPECT_EQ(times_registered(&key), 0);
  unclone_withdraw(entry);
}

TEST(Registrations, AGuardedRangeCountsOnlyWhileItsFlagHasOneOfTheValues) {
  static int state;
  static std::array<std::uint32_t, 2> words = {0, 0x1203};
  static const std::uint32_t* pointer = words.data();
  const notes::Guard guard{.flag = address_of(static_cast<const void*>(&pointer)),
                           .pointed_offset = 4,
                           .mask = 0xff,
                           .values = {3, 5}};
  unclone_range* const entry =
      unclone_register_witnessed(&state, sizeof state, notes::kGuarded, &guard);
  EXPECT_EQ(times_registered(&state), 1);
  words[1] = 1;
  EXPECT_EQ(times_registered(&state), 0);
  words[1] = 5;
  EXPECT_EQ(times_registered(&state), 1);
  pointer = nullptr;
  EXPECT_EQ(times_registered(&state), 0);
  unclone_withdraw(entry);
}

TEST(Registrations, AThreadThatStandsInTheCodeOfADrawIsBusy) {
  static int state;
  notes::Guard guard{.draw_start = 1, .draw_end = 2};
  unclone_range* const entry =
      unclone_register_witnessed(&state, sizeof state, notes::kGuarded, &guard);
  EXPECT_TRUE(own_registrations().busy.empty());
  // This thread stands in the system call that asks where it stands.
  guard.draw_end = UINT64_MAX;
  EXPECT_FALSE(own_registrations().busy.empty());
  unclone_withdraw(entry);
}

TEST(Registrations, ThreadsThatRaceLoseNoEntry) {
  static char flag;
  constexpr std::size_t kEach = 2000;
  std::array<std::vector<unclone_range*>, 4> kept;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kept.size());
    for (std::vector<unclone_range*>& own : kept) {
      threads.emplace_back([&own] {
        while (own.size() < kEach) {
          unclone_withdraw(unclone_register(&flag, 1, UNCLONE_WIPE));
          own.push_back(unclone_register(&flag, 1, UNCLONE_WIPE));
        }
      });
    }
  }
  EXPECT_EQ(times_registered(&flag), kept.size() * kEach);
  for (const auto& own : kept) std::ranges::for_each(own, unclone_withdraw);
}

TEST(Registrations, PastTheLimitTheProcessIsNotCovered) {
  const Generators found =
      read_registrations({.map = {Mapping{0x1000, 0x1000 + (2 * kLargestWipeOnFork), true, true}}});
  EXPECT_TRUE(found.ranges.empty());
  EXPECT_THAT(found.gaps.at(0).why, HasSubstr("MADV_WIPEONFORK"));
}

}  // namespace
}  // namespace unclone::inspect
