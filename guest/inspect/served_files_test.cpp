#include "inspect/served_files.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/testing.h"

namespace unclone::inspect {
namespace {

TEST(ServedFiles, OnlyPagesThatTheProcessHasAreRead) {
  constexpr std::uint64_t kPage = 4096;
  void* const pages =
      ::mmap(nullptr, 3 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  ::madvise(pages, 3 * kPage, MADV_NOHUGEPAGE);
  *static_cast<volatile char*>(pages) = 1;
  const auto start = reinterpret_cast<std::uint64_t>(pages);
  const MemoryReader any = [](std::uint64_t, std::uint64_t size) {
    return std::optional(std::string(size, 'x'));
  };
  const MemoryReader read =
      without_waiting_for({Mapping{.start = start, .end = start + (2 * kPage)}}, ::getpid(), any);
  EXPECT_TRUE(read(start, kPage).has_value());
  EXPECT_FALSE(read(start, kPage + 1).has_value());
  EXPECT_FALSE(read(start + (2 * kPage) - 1, 2).has_value());
  EXPECT_TRUE(read(start + (2 * kPage), kPage).has_value());
  ::munmap(pages, 3 * kPage);
}

}  // namespace
}  // namespace unclone::inspect
