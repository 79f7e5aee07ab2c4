#include "catalog/leases.h"

#include "catalog/descendant_slots.h"
#include "catalog/locks.h"
#include "support/each_database.h"

namespace unclone::catalog {
namespace {

class Leases : public OnEachDatabase {
 protected:
  std::int64_t join(const std::string& home) {
    const std::int64_t fence = must(take_lease(*database_, 1000));
    must(become_node(*database_, fence, home, {home}));
    return fence;
  }

  /// With the only descendant slot in a checkpoint of its own.
  SandboxRecord add(std::int64_t lease, State state) {
    const SandboxRecord record{.id = SandboxId::random(),
                               .state = state,
                               .snapshot = SnapshotId::random(),
                               .details = {.node = "a"},
                               .lease = lease};
    must(add_snapshot(*database_, {.occasion = Occasion::checkpoint,
                                   .source = record.id,
                                   .policy = {.max_live = 1},
                                   .manifest = {record.snapshot}}));
    must(add_sandbox(*database_, record));
    must(take_descendant_slot(*database_, record.snapshot, record.id));
    return record;
  }

  LeaseRecord oldest() { return must(all_leases(*database_)).at(0); }
  SandboxRecord now(const SandboxRecord& record) {
    return must(get_sandbox(*database_, record.id));
  }
};
ON_EACH_DATABASE(Leases);

TEST_P(Leases, TheEndOfOneLosesWhatRanAndKeepsWhatWasParked) {
  const std::int64_t fence = join("a");
  const SandboxRecord running = add(fence, State::running);
  const SandboxRecord parked = add(fence, State::parked);
  const SandboxRecord starting = add(fence, State::starting);
  const SandboxRecord elsewhere = add(join("b"), State::running);
  EXPECT_TRUE(must(counts_against_a_limit(*database_, running.id)));

  EXPECT_EQ(must(end_lease(*database_, oldest())).size(), 1);
  EXPECT_EQ(now(running).details.reason,
            "its node a was lost; its last checkpoint is " + running.snapshot.text);
  EXPECT_EQ(std::pair(now(running).state, now(running).lease), std::pair(State::lost, 0L));
  EXPECT_FALSE(must(counts_against_a_limit(*database_, running.id)));
  EXPECT_EQ(std::pair(now(parked).state, now(parked).lease), std::pair(State::parked, 0L));
  EXPECT_EQ(must(descendant_slot_holders(*database_, parked.snapshot)).size(), 1);
  EXPECT_FALSE(get_sandbox(*database_, starting.id));
  EXPECT_EQ(now(elsewhere).state, State::running);
  EXPECT_FALSE(must(renew_lease(*database_, fence, {})));
}

TEST_P(Leases, ARenewalSavesOneThatWasAboutToBeEnded) {
  const std::int64_t fence = join("a");
  const SandboxRecord running = add(fence, State::running);
  const LeaseRecord silent = oldest();
  EXPECT_TRUE(must(renew_lease(*database_, fence, {.sandboxes = 1})));
  must(end_lease(*database_, silent));
  EXPECT_EQ(now(running).state, State::running);
  EXPECT_EQ(oldest().load.sandboxes, 1);
}

TEST_P(Leases, TheNextDaemonOfAHomeInheritsUnderAHigherNumber) {
  const std::int64_t first = join("a");
  const SandboxRecord running = add(first, State::running);
  const std::int64_t second = join("a");
  EXPECT_GT(second, first);
  EXPECT_EQ(now(running).lease, second);
  EXPECT_FALSE(must(renew_lease(*database_, first, {})));
}

TEST_P(Leases, ALockWaitsForSharersKeepsLaterOnesOutAndEndsWithItsLease) {
  const LockRecord sharer{"lock", "1", join("a"), Sharing::shared};
  const std::int64_t other = join("b");
  const LockRecord second{"lock", "2", other, Sharing::shared};
  const LockRecord alone{"lock", "3", other};
  EXPECT_TRUE(must(try_lock(*database_, sharer)) && must(try_lock(*database_, second)));
  must(unlock(*database_, second));
  EXPECT_FALSE(must(try_lock(*database_, alone)));
  EXPECT_FALSE(must(try_lock(*database_, second)));
  must(end_lease(*database_, oldest()));
  EXPECT_TRUE(must(try_lock(*database_, alone)));
}

TEST(Postgres, NoTransactionSucceedsUnderALeaseThatHasEnded) {
  if (!test_postgres()) GTEST_SKIP() << kNoPostgres;
  const std::shared_ptr<Postgres> database = must(open_scratch_postgres(*test_postgres()));
  database->act_under(must(take_lease(*database, 1)));
  must(remove_sandbox(*database, {"any"}));
  must(end_lease(*database, must(all_leases(*database)).at(0)));
  EXPECT_THAT(complaint(remove_sandbox(*database, {"any"})), HasSubstr("the fleet has ended it"));
}

TEST(Postgres, AUrlWithAPasswordIsRefusedAndNotRepeated) {
  must(check_postgres_url("postgresql://user@host/name?sslmode=verify-full"));
  for (const char* url : {"postgresql://user:hunter2@host/name", "postgres://host?password=hunter2",
                          "host=a password=hunter2", "postgresql://[hunter2"}) {
    EXPECT_FALSE(check_postgres_url(url));
    EXPECT_THAT(complaint(check_postgres_url(url)), testing::Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace unclone::catalog
