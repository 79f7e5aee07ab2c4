#include "delta/block_map.h"

#include "delta/block_set.h"
#include "support/testing.h"

namespace unclone::delta {
namespace {

constexpr std::uint64_t kThreePagesOfMap = 3 * BlockSet::kSpanOfPage;

Extents some_blocks() {
  Extents runs;
  for (std::uint64_t at = 0;;) {
    // Short ones, and ones that cross a word or a page of the map.
    const auto length = [] {
      return *rc::gen::resize(100, rc::gen::inRange(0, *rc::gen::element(3, 200, 40'000))) *
             kPageSize;
    };
    at += length();
    const Extent run{at, length()};
    if (run.end() > kThreePagesOfMap) return runs;
    append_run(runs, run);
    at = run.end();
  }
}

TEST(BlockMap, HasWhatWasWrittenAndWhatWasAdded) {
  check_property([] {
    const Fd file = must(make_memory_file("delta", 0));
    const std::uint64_t size = kThreePagesOfMap - *rc::gen::element(0, 512, 4096, 1 << 20);
    const Extents first = some_blocks();
    const Extents second = some_blocks();
    must(BlockMap{size, first}.write(file));
    RC_ASSERT(must(BlockMap::read(file)).held == overlap(first, Extents{{0, size}}));
    must(BlockMap{size, second}.add_to(file));
    const BlockMap read = must(BlockMap::read(file));
    RC_ASSERT(read.size == size);
    RC_ASSERT(read.held == overlap(unite(first, second), Extents{{0, size}}));
  });
}

TEST(BlockMap, OfAHugeDiskTakesNoSpace) {
  const Fd file = must(make_memory_file("delta", 0));
  const BlockMap map{4096 * kGiB, {{0, kPageSize}, {4000 * kGiB, kMiB}}};
  must(map.write(file));
  EXPECT_LE(space_taken(file), 4 * kMiB);
  EXPECT_EQ(must(BlockMap::read(file)).held, map.held);
}

TEST(BlockMap, IsRefusedIfItsFileIsCutShortOrGrown) {
  const Fd file = must(make_memory_file("delta", 0));
  must(BlockMap{kMiB, {{0, kPageSize}}}.write(file));
  const std::uint64_t length = must(file.size());
  for (const std::uint64_t wrong :
       {length + kPageSize, length + 1, length - 1, kPageSize, 0 * kKiB}) {
    must(file.resize(wrong));
    EXPECT_THAT(complaint(BlockMap::read(file)), HasSubstr("is not a disk's delta")) << wrong;
  }
}

TEST(BlockSet, GivesTheBlocksWithinAnyRange) {
  check_property([] {
    const Extents runs = some_blocks();
    BlockSet blocks;
    for (const Extent& run : runs) blocks.add({run.offset + 1, run.length - 2});
    const auto number = rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(0, kThreePagesOfMap));
    const Extent range{*number, *number};
    RC_ASSERT(blocks.within(range) == overlap(runs, Extents{range}));
  });
}

}  // namespace
}  // namespace unclone::delta
