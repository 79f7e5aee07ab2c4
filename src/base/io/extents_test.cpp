#include "base/io/extents.h"

#include <bit>
#include <random>

#include "support/testing.h"

namespace unclone {
namespace {

Extents runs_of_bits(std::uint64_t bits) {
  Extents runs;
  for (std::uint64_t bit = 0; bit < 64; ++bit)
    if (((bits >> bit) & 1U) != 0) append_run(runs, {bit, 1});
  return runs;
}

TEST(Extents, AgreeWithBits) {
  std::mt19937_64 random(3);  // NOLINT(cert-msc*,bugprone-random-*): the same cases each time
  for (int round = 0; round < 2000; ++round) {
    const std::uint64_t half = random();
    const std::uint64_t one = round % 50 == 0 ? 0 : half | random();
    const std::uint64_t other = round % 70 == 0 ? 0 : random();
    const Extents ones = runs_of_bits(one);
    const Extents others = runs_of_bits(other);
    ASSERT_EQ(unite(ones, others), runs_of_bits(one | other));
    ASSERT_EQ(overlap(ones, others), runs_of_bits(one & other));
    ASSERT_EQ(without(ones, others), runs_of_bits(one & ~other));
    ASSERT_EQ(length_of(ones), static_cast<std::uint64_t>(std::popcount(one)));
  }
}

TEST(Extents, AreCutIntoBatches) {
  EXPECT_EQ(in_batches(Extents{{0, 3}, {5, 6}}, 4),
            (std::vector<Extents>{{{0, 3}, {5, 1}}, {{6, 4}}, {{10, 1}}}));
}

}  // namespace
}  // namespace unclone
