#include "service/state/load_history.h"

#include "support/testing.h"

namespace unclone::service {
namespace {

TEST(Load, CountsWaitingForTheDiskAsIdle) {
  const CpuTimes times =
      parse_cpu_times("cpu  1 2 4 8 16 32 64 128 0 0\ncpu0 9 9 9 9 9 9 9 9\n").value();
  EXPECT_EQ(times.busy, 1U + 2 + 4 + 32 + 64);
  EXPECT_EQ(times.idle, 8U + 16);
}

TEST(Load, CountsMemoryThatCouldBeFreedAsUnused) {
  const MemoryUse memory = parse_memory_use(
                               "MemTotal:   100 kB\nMemFree: 10 kB\nMemAvailable: 70 "
                               "kB\nSwapCached: 1 kB\nCached: 50 kB\n")
                               .value();
  EXPECT_EQ(memory.total, 100U * 1024);
  EXPECT_EQ(memory.used, 30U * 1024);
  EXPECT_EQ(memory.cache, 50U * 1024);
}

TEST(Load, TakesNoNonsenseFromAGuest) {
  EXPECT_FALSE(parse_cpu_times("cpu 1 2 3"));
  EXPECT_FALSE(parse_cpu_times("cpu 1 2 3 18446744073709551615 5 6 7"));
  EXPECT_FALSE(parse_memory_use("MemTotal: 1 kB\nMemAvailable: 2 kB\nCached: 0 kB\n"));
  EXPECT_FALSE(parse_memory_use("MemTotal:\nMemAvailable: 0 kB\nCached: 0 kB\n"));
}

}  // namespace
}  // namespace unclone::service
