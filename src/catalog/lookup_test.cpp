#include "catalog/lookup.h"

#include "base/deadline.h"
#include "support/each_database.h"

namespace unclone::catalog {
namespace {

class Lookup : public OnEachDatabase {
 protected:
  void SetUp() override {
    OnEachDatabase::SetUp();
    if (IsSkipped()) return;
    must(add_snapshot(*database_, origin_));
  }
  Result<SandboxRecord> add(const std::string& id, const std::string& tenant,
                            std::optional<std::string> name = {}) {
    const SandboxRecord sandbox{.id = {id},
                                .tenant = tenant,
                                .state = State::running,
                                .snapshot = origin_.id(),
                                .expires = wall_clock_ms(),
                                .name = std::move(name)};
    return add_sandbox(*database_, sandbox).map([&] { return sandbox; });
  }
  /// The ID, or the error's message.
  std::string find(std::string_view text, const Seeker& seeker = {"ada"}) {
    const Result<SandboxRecord> found = find_sandbox(*database_, seeker, text);
    return found ? found->id.text : found.error().message;
  }

  const SnapshotRecord origin_{.tenant = "ada", .manifest = {.id = {"sn_4f2a000000000001"}}};
  const std::string first_ = "sb_4f2a000000000001";
  const std::string second_ = "sb_4f2affffffffffff";
};
ON_EACH_DATABASE(Lookup);

TEST_P(Lookup, TakesANameAnIdOrItsStartInAnyLetterCase) {
  const SandboxRecord web = must(add(first_, "ada", "Web"));
  for (const char* text : {"web", "WEB", "sb_4f2a000000000001", "sb-4f2a000000000001", "sb_4",
                           "sb-4F", "4f2a", "4f2a000000000001"}) {
    EXPECT_EQ(find(text), first_) << text;
    EXPECT_TRUE(confirm_sandbox(*database_, web.id, text)) << text;
  }
  for (const std::string text : {"we", "4f2", "sb_", "sb_5", "sb_4f2a0000000000011", "%", ""}) {
    EXPECT_EQ(find(text), "there is no sandbox '" + text + "'");
    EXPECT_FALSE(confirm_sandbox(*database_, web.id, text)) << text;
  }
}

TEST_P(Lookup, AStartThatFitsSeveralFindsNoneAndOthersTenantsDoNotCount) {
  must(add(first_, "ada", "web"));
  must(add(second_, "bob", "api"));
  EXPECT_EQ(find("4f2a"), first_);
  EXPECT_THAT(find(second_), testing::StartsWith("there is no"));
  EXPECT_THAT(find("4f2a", {"ada", true}),
              testing::HasSubstr("both " + first_ + " and " + second_));
  EXPECT_EQ(find("4f2af", {"ada", true}), second_);
  EXPECT_THAT(find("api", {"ada", true}), testing::StartsWith("there is no"));
}

TEST_P(Lookup, ANameIsOneSandboxsInEachTenantAndNeverReadsAsAnId) {
  must(add(first_, "ada", "web"));
  EXPECT_EQ(add(second_, "ada", "WEB").error().fault, Fault::conflict);
  must(add(second_, "bob", "web"));
  for (const char* name : {"db", "web-1", "sb-web", "cafe-2"})
    EXPECT_TRUE(check_sandbox_name(name));
  for (const char* name : {"cafe", "2024", "sb_1", "SB-AB", "a:b", "a/b", "-a", ""})
    EXPECT_FALSE(check_sandbox_name(name)) << name;
}

TEST_P(Lookup, TellsItsTenantAloneThatASandboxExpired) {
  must(note_expiry(*database_, must(add(first_, "ada", "web"))));
  must(remove_sandbox(*database_, {first_}));
  for (const std::string& text : {first_, std::string("web"), std::string("4f2a")}) {
    EXPECT_THAT(find(text), testing::HasSubstr(" expired at 20"));
    EXPECT_THAT(find(text, {"bob"}), testing::StartsWith("there is no"));
  }
  must(add(second_, "ada", "web"));
  must(remove_sandbox(*database_, {second_}));
  EXPECT_EQ(find("web"), "there is no sandbox 'web'");
}

TEST_P(Lookup, FindsASnapshotByTheStartOfItsIdAmongThoseThatCount) {
  must(add_snapshot(*database_, {.tenant = "bob", .manifest = {.id = {"sn_4f2b000000000001"}}}));
  EXPECT_EQ(must(find_snapshot(*database_, "sn_4f2a")).id(), origin_.id());
  EXPECT_EQ(find_snapshot(*database_, "sn_4f").error().fault, Fault::invalid);
  const auto is_adas = [](const SnapshotRecord& one) { return one.tenant == "ada"; };
  EXPECT_EQ(must(find_snapshot(*database_, "sn_4f", is_adas)).id(), origin_.id());
  EXPECT_EQ(find_snapshot(*database_, "sn_4f2b", is_adas).error().fault, Fault::not_found);
}

}  // namespace
}  // namespace unclone::catalog
