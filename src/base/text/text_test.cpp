#include "base/text/text.h"

#include "support/testing.h"

namespace unclone {
namespace {

TEST(Text, AGuestCannotSteerTheTerminal) {
  EXPECT_EQ(printable("a\033[2Jb\r\n\xc2\x9b"
                      "c é"),
            "a?[2Jb\n?c é");
  EXPECT_EQ(printable("\xc2\r\x9b"), "?");
}

TEST(Text, TheTailIsTheLastLines) {
  EXPECT_EQ(quote_tail("1\n2\n\n3\n", 2), "\n  | 2\n  | 3");
}

TEST(Text, OnlyAWordThatIsCloseIsSuggested) {
  const std::vector<std::string_view> keys = {"memory", "cpus"};
  EXPECT_EQ(nearest("Memroy", keys), "memory");
  EXPECT_EQ(nearest("network", keys), std::nullopt);
}

}  // namespace
}  // namespace unclone
