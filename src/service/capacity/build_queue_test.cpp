#include "service/capacity/build_queue.h"

#include <gtest/gtest.h>

namespace unclone::service {
namespace {

class BuildQueueTest : public testing::Test {
 protected:
  /// It gives up as soon as it is told to wait.
  BuildQueue::Turn try_turn(const std::string& tenant, const std::string& name) {
    const std::stop_source stop;
    const Progress give_up = [&](Tell /*kind*/, std::string_view /*text*/) { stop.request_stop(); };
    return places.emplace_back(queue.join(tenant).value())
        ->wait_for_turn(name, stop.get_token(), give_up);
  }

  BuildQueue queue{100, 100};
  std::vector<std::shared_ptr<BuildQueue::Place>> places;
};

TEST_F(BuildQueueTest, ATenantsThirdBuildWaitsAndAnotherTenantsDoesNot) {
  BuildQueue::Turn first = try_turn("ada", "a");
  const BuildQueue::Turn second = try_turn("ada", "b");
  ASSERT_TRUE(first && second);
  EXPECT_FALSE(try_turn("ada", "c"));
  EXPECT_TRUE(try_turn("bob", "c"));
  first.reset();
  EXPECT_TRUE(try_turn("ada", "c"));
}

TEST_F(BuildQueueTest, BuildsOfOneNameRunInTurn) {
  const BuildQueue::Turn first = try_turn("ada", "a");
  EXPECT_FALSE(try_turn("ada", "a"));
  EXPECT_TRUE(try_turn("bob", "a"));
}

TEST_F(BuildQueueTest, AFullQueueRefusesUntilABuildLeaves) {
  while (places.size() < kMostBuildsOfATenant) places.push_back(queue.join("ada").value());
  EXPECT_EQ(queue.join("ada").error().fault, Fault::busy);
  EXPECT_TRUE(queue.join("bob"));
  EXPECT_TRUE(places[0]->hold(60, 0));
  EXPECT_FALSE(places[1]->hold(60, 0));
  places.erase(places.begin(), places.begin() + 2);
  EXPECT_TRUE(queue.join("ada").value()->hold(60, 0));
}

}  // namespace
}  // namespace unclone::service
