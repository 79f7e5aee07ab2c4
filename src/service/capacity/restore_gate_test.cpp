#include "service/capacity/restore_gate.h"

#include <atomic>

#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "support/testing.h"

namespace unclone::service {
namespace {

TEST(RestoreGate, LetsOnlyItsWidthThroughAtOnce) {
  RestoreGate gate(2);
  std::atomic<int> inside = 0;
  must(in_parallel(20, 10, [&](std::size_t) {
    return gate.pass([&] {
      EXPECT_LE(++inside, 2);
      Result<void> waited = back_off(2ms);
      --inside;
      return waited;
    });
  }));
}

TEST(RestoreGate, OneThatStallsDoesNotCloseIt) {
  RestoreGate gate(1);
  EXPECT_TRUE(gate.pass([&] { return gate.pass([] { return true; }); }));
}

}  // namespace
}  // namespace unclone::service
