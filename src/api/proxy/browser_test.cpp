#include "api/proxy/browser.h"

#include "support/testing.h"

namespace unclone::api::proxy {
namespace {

TEST(Passes, ExpireAndOpenOneSandboxOfOneStore) {
  const Passes passes(Secret("one key"));
  const Destination to{SandboxId::random(), 80, true};
  const std::int64_t now = 1000;
  const http::Request visit{.target = passes.login_path(to, {"key_1", 7}, now)};
  EXPECT_FALSE(passes.read_login(visit, to, now + kLoginUrlLife.count()));
  const Grant grant = passes.read_login(visit, to, now).value_or(Grant());
  EXPECT_EQ(grant.issuer, "key_1");
  EXPECT_EQ(grant.logouts, 7);
  for (const char* terms : {".owner.7.", ".key_1.8."}) {
    http::Request forged = visit;
    forged.target.replace(forged.target.find(".key_1.7."), 9, terms);
    EXPECT_FALSE(passes.read_login(forged, to, now));
  }

  const http::Request next{
      .header_list = {{"Cookie", passes.log_in(visit, to, grant, now).headers.at("Set-Cookie")}}};
  EXPECT_EQ(passes.read_cookies(next, to, now + kCookieLife.count() - 1).size(), 1);
  EXPECT_TRUE(passes.read_cookies(next, to, now + kCookieLife.count()).empty());
  EXPECT_TRUE(passes.read_cookies(next, {SandboxId::random(), 80, true}, now).empty());
  EXPECT_TRUE(passes.read_cookies(next, {to.sandbox, 80, false}, now).empty());
  EXPECT_TRUE(Passes(Secret("another key")).read_cookies(next, to, now).empty());
}

}  // namespace
}  // namespace unclone::api::proxy
