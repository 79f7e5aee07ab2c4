#include "vm/guest.h"

#include <gtest/gtest.h>

namespace unclone::vm {
namespace {

TEST(ConsoleExcerpt, NamesTheOopsBehindAPanic) {
  std::string console = "Oops: int3: 0000 [#1] SMP\nCPU: 1\nRIP: 0010:local_clock+0x5/0x30\n";
  for (int line = 0; line < 40; ++line) console += "RAX: 0\n";
  EXPECT_EQ(console_excerpt(console + "Kernel panic - not syncing\nKernel Offset: 0\n"),
            "\nthe guest's console ended with:\n  | Oops: int3: 0000 [#1] SMP\n  | CPU: 1\n"
            "  | RIP: 0010:local_clock+0x5/0x30\n  | ...\n  | Kernel panic - not syncing");
  EXPECT_TRUE(console_excerpt(console + "it went on").ends_with("RAX: 0\n  | it went on"));
}

}  // namespace
}  // namespace unclone::vm
