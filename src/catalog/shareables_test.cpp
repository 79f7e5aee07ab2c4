#include "catalog/shareables.h"

#include "catalog/sandboxes.h"
#include "catalog/snapshots.h"
#include "support/each_database.h"

namespace unclone::catalog {
namespace {

class Shareables : public OnEachDatabase {
 protected:
  SnapshotRecord add_checkpoint(std::vector<ListedDelta> deltas, const std::string& tenant = "a") {
    SnapshotRecord mark{.tenant = tenant,
                        .occasion = Occasion::checkpoint,
                        .manifest = {.id = SnapshotId::random(), .own_memory = 1}};
    mark.manifest.disk_deltas = std::move(deltas);
    must(add_snapshot(*database_, mark));
    return mark;
  }
  std::uint64_t usage() { return must(get_disk_usage(*database_, "a")); }

  const ListedDelta large_{DeltaId::random(), 1000};
  const ListedDelta small_{DeltaId::random(), 10};
};
ON_EACH_DATABASE(Shareables);

TEST_P(Shareables, CountOnceForTheirTenantUntilTheLastCheckpointGoes) {
  const SnapshotRecord first = add_checkpoint({large_});
  const SnapshotRecord second = add_checkpoint({large_, small_});
  add_checkpoint({large_, small_}, "b");
  EXPECT_EQ(usage(), 1012U);
  const Space space = must(get_space(*database_, "a", second.manifest.holding(), true));
  EXPECT_EQ(space.alone, 11U);
  EXPECT_EQ(space.shared, 1000U);
  for (int twice = 0; twice < 2; ++twice) must(retire_snapshot(*database_, first.id()));
  EXPECT_EQ(usage(), 1011U);
  must(retire_snapshot(*database_, second.id()));
  EXPECT_EQ(usage(), 0U);
}

TEST_P(Shareables, FollowASandboxFromItsStartToItsRemoval) {
  const SnapshotRecord mark = add_checkpoint({small_});
  SandboxRecord sandbox{.id = SandboxId::random(), .tenant = "a", .snapshot = mark.id()};
  sandbox.details.hold({1100, {{"on the host", 1000}}});
  must(add_sandbox(*database_, sandbox));
  EXPECT_EQ(usage(), 111U);
  const auto become = [&](State state, const Holding& holding) {
    must(amend_sandbox(*database_, sandbox.id, [&](SandboxRecord& record) {
      record.state = state;
      record.details.hold(holding);
      return Result<void>();
    }));
  };
  become(State::running, sandbox.details.holding());
  EXPECT_EQ(usage(), 1111U);
  become(State::parked, mark.manifest.holding());
  EXPECT_EQ(usage(), 12U);
  must(remove_sandbox(*database_, sandbox.id));
  must(retire_snapshot(*database_, mark.id()));
  EXPECT_EQ(usage(), 0U);
}

}  // namespace
}  // namespace unclone::catalog
