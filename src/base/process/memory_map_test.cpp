#include "base/process/memory_map.h"

#include "support/testing.h"

namespace unclone {
namespace {

TEST(MemoryMap, OnlyPrivateWritableMemoryIsAProcesssOwn) {
  const std::vector<Mapping> map = parse_memory_map(
      "1000-2000 rw-p 00000000 00:00 0 \nRss: 4 kB\nVmFlags: rd wr wf \n"
      "2000-3000 rw-p 00000000 00:01 7    /memfd:a b (deleted)\nVmFlags: rd wr \n"
      "3000-4000 rw-s 00000000 00:00 0 \n"
      "4000-5000 r--p 00000000 00:00 0 \n"
      "6000-7000 rw-p 00000000 00:00 0 \n");
  EXPECT_TRUE(map.at(0).wipe_on_fork && !map.at(1).wipe_on_fork);
  EXPECT_EQ(map.at(1).name, "/memfd:a b (deleted)");
  EXPECT_TRUE(is_own_memory(map, 0x1000, 0x2000));
  for (const std::uint64_t address : {0xfff, 0x2fff, 0x4000, 0x5fff, 0x6fff}) {
    EXPECT_FALSE(is_own_memory(map, address, 2)) << address;
  }
  EXPECT_FALSE(is_own_memory(map, 0x1000, UINT64_MAX));
}

TEST(MemoryMap, AFilesNameCannotMakeItAnonymous) {
  const std::vector<Mapping> map = parse_memory_map(
      "1000-2000 rw-p 00000000 00:00 0 \n"
      "2000-3000 rw-p 00000000 00:01 7    /memfd:a 00:00 0 (deleted)\n");
  EXPECT_TRUE(map.at(0).is_anonymous);
  EXPECT_FALSE(map.at(1).is_anonymous);
}

}  // namespace
}  // namespace unclone
