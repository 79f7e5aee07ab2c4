#include "inspect/wipe_on_fork.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/memory_map.h"
#include "support/testing.h"

namespace unclone::inspect {
namespace {

TEST(WipeOnFork, TheIteratorListsWhatSmapsDoes) {
  if (::geteuid() != 0 || !can_list_wipe_on_fork())
    GTEST_SKIP() << "it takes root, and Linux 6.1 with BTF";
  // More than the kernel puts out at one read.
  constexpr std::size_t kMarked = 5000;
  constexpr std::size_t kPair = 8192;
  void* const pages =
      ::mmap(nullptr, kMarked * kPair, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  for (std::size_t pair = 0; pair < kMarked; ++pair)
    ASSERT_EQ(::madvise(static_cast<char*>(pages) + (pair * kPair), 1, MADV_WIPEONFORK), 0);
  std::vector<std::uint64_t> expected;
  for (const Mapping& mapping : parse_memory_map(must(read_file("/proc/self/smaps")))) {
    if (mapping.wipe_on_fork) expected.push_back(mapping.start);
  }
  EXPECT_GE(expected.size(), kMarked);
  EXPECT_EQ(must(list_wipe_on_fork(::getpid())), expected);
  ::munmap(pages, kMarked * kPair);
}

}  // namespace
}  // namespace unclone::inspect
