#include "api/e2b/network.h"

#include "net/range.h"
#include "support/testing.h"

namespace unclone::api::e2b {
namespace {

using Texts = std::vector<std::string>;

Result<std::optional<net::Egress>> translated(const Texts& allow, const Texts& deny,
                                              std::optional<bool> internet = {},
                                              bool host_is_open = true) {
  const Json body = {{"allowOut", allow}, {"denyOut", deny}};
  return read_rules(must(v1::Fields::from(body, "network", {"allowOut", "denyOut"})), internet,
                    host_is_open);
}

bool list_has(const Texts& list, const net::Range& address) {
  return std::ranges::any_of(
      list, [&](const std::string& entry) { return net::Range::parse(entry)->contains(address); });
}

TEST(E2bRules, LetOutWhatIsAllowedOrNotDenied) {
  check_property([] {
    const auto range = rc::gen::map(
        rc::gen::pair(rc::gen::inRange(0, 256), rc::gen::inRange(24U, 33U)), [](const auto& drawn) {
          return net::Range::parse(fmt::format("203.0.113.{}", drawn.first))
              ->widened(drawn.second)
              .cidr();
        });
    const auto list =
        rc::gen::resize(6, rc::gen::container<Texts>(rc::gen::resize(rc::kNominalSize, range)));
    const Texts allow = *list;
    const Texts deny = *list;
    const net::Egress egress = *must(translated(allow, deny, true));
    for (int last = 0; last < 256; ++last) {
      const net::Range address = *net::Range::parse(fmt::format("203.0.113.{}", last));
      RC_ASSERT((egress.open && !list_has(egress.deny, address)) ==
                (list_has(allow, address) || !list_has(deny, address)));
    }
  });
}

TEST(E2bRules, ThatDenyAllTrafficLeaveTheAllowList) {
  const net::Egress only{false, {"example.com"}};
  EXPECT_EQ(must(translated({"example.com"}, {"0.0.0.0/0", "203.0.113.7"})), only);
  EXPECT_EQ(must(translated({"example.com"}, {}, false)), only);
  EXPECT_EQ(must(translated({"0.0.0.0/0"}, {"0.0.0.0/0"})), net::Egress());
}

TEST(E2bRules, OpenNoMoreThanTheyNameOnAHostThatIsClosed) {
  EXPECT_EQ(must(translated({}, {}, {}, false)), std::nullopt);
  EXPECT_EQ(must(translated({}, {"203.0.113.7"}, {}, false)), net::Egress::off());
  EXPECT_EQ(must(translated({"203.0.113.7"}, {}, {}, false)),
            (net::Egress{false, {"203.0.113.7"}}));
  EXPECT_EQ(must(translated({}, {}, true, false)), net::Egress());
}

TEST(E2bRules, ThatCannotBeHonouredAreRefused) {
  EXPECT_THAT(complaint(translated({"example.com"}, {"203.0.113.7"})),
              HasSubstr("needs 0.0.0.0/0"));
  EXPECT_THAT(complaint(translated({}, {"example.com"})), HasSubstr("no names"));
  Texts scattered;
  for (int at = 0; at < 20; ++at) scattered.push_back(fmt::format("2001:db8:{}::1", at));
  EXPECT_THAT(complaint(translated(scattered, {"2001:db8::/32"})), HasSubstr("more than 1000"));
}

}  // namespace
}  // namespace unclone::api::e2b
