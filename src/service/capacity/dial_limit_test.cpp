#include "service/capacity/dial_limit.h"

#include "support/testing.h"

namespace unclone::service {
namespace {

TEST(DialLimit, BoundsDialsForATenantAndForTheHost) {
  DialLimit limit;
  std::vector<std::shared_ptr<void>> held;
  for (const char* const tenant : {"a", "b", "c", "d"}) {
    for (std::size_t count = 0; count < DialLimit::kMostOfATenant; ++count) {
      held.push_back(must(limit.take(tenant)));
    }
    EXPECT_THAT(complaint(limit.take(tenant)), HasSubstr("its tenant's"));
  }
  EXPECT_THAT(complaint(limit.take("e")), HasSubstr("the host's"));
  held.pop_back();
  EXPECT_TRUE(limit.take("e"));
  EXPECT_TRUE(limit.take("d"));
}

}  // namespace
}  // namespace unclone::service
