#include "fleet/placement.h"

#include "support/testing.h"

namespace unclone::fleet {
namespace {

/// Of 100 units. A sandbox's nominal size is 10.
Node node_with_room(std::int64_t fence, std::uint64_t free, std::vector<MemoryId> images = {}) {
  return {{.fence = fence,
           .traits = {.compatibility = "ours", .width = 2},
           .load = {.memory_limit = 100, .free_memory = free, .images = std::move(images)}}};
}

std::int64_t chosen_for_image(const std::vector<Node>& nodes) {
  const Node* const node = choose_node(nodes, {10, "ours", {{"image"}}}, 1);
  return node == nullptr ? 0 : node->fence;
}

TEST(Placement, RoomComesFirstAndTheImageIsWorthAQuarterOfANode) {
  EXPECT_EQ(chosen_for_image({node_with_room(1, 50), node_with_room(2, 50)}), 1);
  EXPECT_EQ(chosen_for_image({node_with_room(1, 50), node_with_room(2, 60)}), 2);
  EXPECT_EQ(chosen_for_image({node_with_room(1, 50), node_with_room(2, 35, {{"image"}})}), 2);
  EXPECT_EQ(chosen_for_image({node_with_room(1, 70), node_with_room(2, 35, {{"image"}})}), 1);
  EXPECT_EQ(chosen_for_image({node_with_room(1, 9, {{"image"}}), node_with_room(2, 10)}), 2);
}

TEST(Placement, ANodeThatIsSilentDrainingOrOfAnotherKindGetsNothing) {
  std::vector<Node> nodes = {node_with_room(2, 100), node_with_room(3, 100),
                             node_with_room(4, 100)};
  nodes[0].alive = false;
  nodes[1].load.draining = true;
  nodes[2].traits.compatibility = "another processor";
  EXPECT_EQ(chosen_for_image(nodes), 0);
  EXPECT_EQ(choose_node(nodes, {10}, 1)->fence, 4);
  EXPECT_THAT(divide_fork(nodes, {10, "ours"}, 1, 2, 5), testing::IsEmpty());
}

TEST(Placement, ASnapshotGoesOnlyWhereAllItsFeaturesAre) {
  std::vector<Node> nodes = {node_with_room(2, 100), node_with_room(3, 20)};
  nodes[0].traits.particulars = "; version=7.2 7.0.ebx=1";
  nodes[1].traits.particulars = "; version=7.2 7.0.ebx=7";
  EXPECT_EQ(choose_node(nodes, {10, "ours; version=7.2 7.0.ebx=3"}, 1)->fence, 3);
  EXPECT_EQ(choose_node(nodes, {10, "ours; version=8.0 7.0.ebx=1"}, 1), nullptr);
  EXPECT_EQ(choose_node(nodes, {10, "ours"}, 1)->fence, 2);
}

TEST(Placement, AForkFillsItsOwnNodeAndThenTheEmptiest) {
  const std::vector<Node> nodes = {node_with_room(1, 24), node_with_room(2, 15),
                                   node_with_room(3, 30)};
  const auto shares = [&](std::size_t count) {
    std::string text;
    for (const Share& share : divide_fork(nodes, {10, "ours"}, 1, 2, count))
      text += fmt::format("{} on {}; ", share.count, share.node.fence);
    return text;
  };
  EXPECT_EQ(shares(4), "");
  EXPECT_EQ(shares(6), "2 on 3; ");
  EXPECT_EQ(shares(99), "7 on 3; 1 on 2; ");
}

}  // namespace
}  // namespace unclone::fleet
