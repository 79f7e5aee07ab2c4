#include "service/capacity/fair_gate.h"

#include <atomic>
#include <thread>

#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "support/testing.h"

namespace unclone::service {
namespace {

void wait_for_line(FairGate& gate, std::size_t length) {
  for (const Deadline deadline = 30s; gate.waiting() < length; must(back_off(1ms)))
    ASSERT_FALSE(deadline.passed());
}

TEST(FairGate, LetsOnlyItsWidthThroughAtOnce) {
  FairGate gate(2, 1h);
  std::atomic<int> inside = 0;
  must(in_parallel(20, 10, [&](std::size_t) {
    const FairGate::Turn turn = must(gate.enter("a"));
    EXPECT_LE(++inside, 2);
    Result<void> waited = back_off(2ms);
    --inside;
    return waited;
  }));
  EXPECT_EQ(gate.waiting(), 0);
}

TEST(FairGate, OneThatStallsDoesNotCloseIt) {
  FairGate gate(1, 10ms);
  const FairGate::Turn stalled = must(gate.enter("a"));
  EXPECT_TRUE(gate.enter("a"));
}

TEST(FairGate, AQuietTenantPassesTheLineOfOneThatFloods) {
  FairGate gate(1, 1h);
  std::string order;
  std::vector<std::jthread> jobs;
  const auto join_line = [&](const std::string& tenant) {
    const std::size_t before = gate.waiting();
    jobs.emplace_back([&, tenant] {
      const FairGate::Turn turn = must(gate.enter(tenant));
      order += tenant;
    });
    wait_for_line(gate, before + 1);
  };
  FairGate::Turn flooding = must(gate.enter("f"));
  for (int more = 0; more < 3; ++more) join_line("f");
  // Its first job does not wait at all, but twice the width is the most.
  FairGate::Turn quiet = must(gate.enter("q"));
  join_line("r");
  EXPECT_EQ(gate.waiting(), 4);
  quiet.reset();
  jobs.back().join();
  EXPECT_EQ(order, "r");
  flooding.reset();
  jobs.clear();
  EXPECT_EQ(order, "rfff");
}

TEST(FairGate, ATenantLeavesATurnFreeOnlyWhileItHasCompany) {
  FairGate alone(2, 1h);
  const FairGate::Turn one = must(alone.enter("busy"));
  EXPECT_TRUE(alone.enter("busy"));

  FairGate shared(2, 100ms);
  const Clock::time_point start = Clock::now();
  must(shared.enter("quiet"));
  const FairGate::Turn first = must(shared.enter("busy"));
  must(shared.enter("busy"));  // It waits until the first no longer counts.
  EXPECT_GE(time_since(start), 100ms);
}

TEST(FairGate, RefusesATenantThatHasTooMuchUnderWayAndNoOther) {
  FairGate gate(1, 0ms);
  std::vector<FairGate::Turn> turns(FairGate::kMostUnderWay);
  for (FairGate::Turn& turn : turns) turn = must(gate.enter("a"));
  EXPECT_THAT(complaint(gate.enter("a")), testing::HasSubstr("4096 of your requests"));
  EXPECT_TRUE(gate.enter("b"));
  turns.pop_back();
  EXPECT_TRUE(gate.enter("a"));
}

}  // namespace
}  // namespace unclone::service
