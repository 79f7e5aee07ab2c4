#include "intercept/rewrite.h"

#include "support/testing.h"

namespace unclone::intercept {
namespace {

std::string header_after(const Credentials& all, const std::string& target,
                         const std::string& value, const std::string& host = "api.test") {
  RequestHead head{"GET", {}, target, {{"X-Key", value}}};
  const auto used = add_credentials(head, credentials_for(all, {host, 443, true}));
  return used ? head.headers.back().value : used.error().message;
}

TEST(Rewrite, OnlyAWholePlaceholderOfThisHostIsReplaced) {
  const Credentials all = {{"a", {{"api.test"}}, Secret("ONE")},
                           {"a-b", {{"*.test"}}, Secret("TWO")},
                           {"c", {{"api.test:8443", "*.api.test"}}, Secret("THREE")}};
  EXPECT_EQ(header_after(all, "/", "unclone-placeholder-a,unclone-placeholder-a-b"), "ONE,TWO");
  for (const char* other :
       {"unclone-placeholder-ab", "unclone-placeholder-c", "unclone-placeholder-"})
    EXPECT_EQ(header_after(all, "/", other), other);
  EXPECT_TRUE(credentials_for(all, {"api.test", 443, false}).empty());
  EXPECT_TRUE(credentials_for(all, {"api.test.evil", 443, true}).empty());
  EXPECT_TRUE(credentials_for(all, {"attest", 443, true}).empty());
}

TEST(Rewrite, APathThatMayLeadElsewhereIsNotBelowAPrefix) {
  const Credentials all = {{"a", {.hosts = {"api.test"}, .paths = {"/v1"}}, Secret("ONE")}};
  for (const char* target : {"/v1", "/v1/", "/v1?to=../x", "/v1/a%2Fb", "/v1/a..b"})
    EXPECT_EQ(header_after(all, target, "unclone-placeholder-a"), "ONE") << target;
  for (const char* target :
       {"/v10", "/V1", "/v1/../x", "/v1/%2E./x", "/v1/..;/x", "/v1/%252e%252e/x", "/v1/a%2f../..",
        "/v1/a\\..\\..", "https://api.test/x", "*"}) {
    EXPECT_THAT(header_after(all, target, "unclone-placeholder-a"), HasSubstr("only for paths"))
        << target;
  }
}

}  // namespace
}  // namespace unclone::intercept
