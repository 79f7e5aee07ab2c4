#include "catalog/descendant_slots.h"

#include "catalog/sandboxes.h"
#include "support/each_database.h"

namespace unclone::catalog {
namespace {

/// One sandbox that has taken a chain of checkpoints, and another that wants their descendant
/// slots.
class Chain : public OnEachDatabase {
 protected:
  void take_checkpoints(std::size_t count) {
    must(database_->transact([&]() -> Result<void> {
      while (marks_.size() < count) {
        const SnapshotId parent = marks_.empty() ? SnapshotId() : marks_.back();
        marks_.push_back(SnapshotId::random());
        TRY(add_snapshot(*database_, {.occasion = Occasion::checkpoint,
                                      .parent = parent,
                                      .source = own_,
                                      .policy = {.max_live = 1},
                                      .manifest = {marks_.back()}}));
      }
      for (const SandboxId& id : {own_, other_})
        TRY(add_sandbox(*database_, {.id = id, .snapshot = marks_.back()}));
      return {};
    }));
  }

  Result<void> roll_back(std::size_t mark) {
    TRY(take_descendant_slot(*database_, marks_[mark], own_));
    return release_descendant_slots(*database_, own_, marks_[mark]);
  }

  SandboxId own_ = SandboxId::random();
  SandboxId other_ = SandboxId::random();
  std::vector<SnapshotId> marks_;
};
ON_EACH_DATABASE(Chain);

TEST_P(Chain, RollingForwardNeedsTheSlotsOnTheWay) {
  take_checkpoints(3);
  must(roll_back(2));
  EXPECT_FALSE(take_descendant_slot(*database_, marks_[1], other_));
  must(roll_back(0));
  must(take_descendant_slot(*database_, marks_[1], other_));
  EXPECT_THAT(complaint(roll_back(2)), HasSubstr(other_.text));
  EXPECT_THAT(must(descendant_slot_holders(*database_, marks_[2])), testing::IsEmpty());
}

TEST_P(Chain, ALineageIsNearestFirstAndEndsAtItsLimit) {
  take_checkpoints(5);
  const std::vector<Ancestor> lineage = must(get_lineage(*database_, marks_[3], 3));
  ASSERT_EQ(lineage.size(), 3U);
  EXPECT_EQ(lineage.front().id, marks_[3]);
  EXPECT_EQ(lineage.back().id, marks_[1]);
  EXPECT_EQ(lineage.back().source, own_);
  EXPECT_EQ(must(get_lineage(*database_, marks_[3], 99)).size(), 4U);
}

TEST_P(Chain, RetiredAncestorsGoWithTheirLastDescendant) {
  take_checkpoints(300);
  must(database_->change("UPDATE snapshots SET stored = 0"));
  must(prune_snapshots(*database_));
  EXPECT_EQ(must(all_snapshots(*database_)).size(), 300);
  for (const SandboxId& id : {own_, other_}) must(remove_sandbox(*database_, id));
  must(prune_snapshots(*database_));
  EXPECT_THAT(must(all_snapshots(*database_)), testing::IsEmpty());
}

}  // namespace
}  // namespace unclone::catalog
