#include "base/text/kernel_tables.h"

#include <unistd.h>

#include "base/io/file.h"
#include "support/testing.h"

namespace unclone {
namespace {

TEST(KernelTables, ALabelIsAWholeWordAtTheStartOfALine) {
  const std::string_view table =
      "Name:\tUid: 9\ncpu0 1\ncpu  2 3 x 4\ncpu 5\nRssAnon:\t   60 kB\nCapEff:\t00ff\nUid:\t7\t8";
  EXPECT_THAT(numbers_after(table, "cpu"), testing::ElementsAre(2, 3));
  EXPECT_EQ(number_after(table, "RssAnon:"), 60);
  EXPECT_EQ(number_after(table, "CapEff:", 16), 255);
  EXPECT_EQ(number_after(table, "Uid:"), 7);
  EXPECT_EQ(number_after(table, "Name:"), std::nullopt);
  EXPECT_EQ(number_after(table, "Rss"), std::nullopt);
}

TEST(KernelTables, ANameCannotPassForAState) {
  EXPECT_EQ(process_state("7 (a) T (b) S 1 7"), 'S');
  for (const char* cut : {"", "7 (a", "7 (a)", "7 (a) "})
    EXPECT_EQ(process_state(cut), std::nullopt) << cut;
}

TEST(KernelTables, ThisKernelsAreUnderstood) {
  EXPECT_EQ(number_after(must(read_file("/proc/self/status")), "Uid:"), ::getuid());
  EXPECT_EQ(process_state(must(read_file("/proc/thread-self/stat"))), 'R');
}

}  // namespace
}  // namespace unclone
