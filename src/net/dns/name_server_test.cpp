#include "net/world_test.h"

namespace unclone::net {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(LinkTest, OnlyAllowedNamesAreForwardedAndOnlyTheirAddressesOpen) {
  const auto links = home();
  Egress egress{.open = false,
                .allow = {"*.web.test", "alias.test", "six.test", "inward.test", "host.test"},
                .deny = {"secret.web.test"}};
  const auto [link, guest] = plug(*links, egress);
  for (const char* name :
       {"web.test", "other.test", "secret.web.test", "x\\.web.test", "aweb.test"}) {
    EXPECT_EQ(guest->look_up(name), "refused") << name;
    EXPECT_EQ(guest->look_up(name, SOCK_STREAM), "refused") << name;
  }
  EXPECT_THAT(asked(), IsEmpty());
  EXPECT_FALSE(guest->reaches(kWeb));
  EXPECT_EQ(guest->look_up("A.Web.test"), kWeb);
  EXPECT_TRUE(guest->reaches(kWeb));
  EXPECT_FALSE(guest->reaches(kOtherWeb));
  EXPECT_EQ(guest->look_up("six.test", SOCK_STREAM), kWeb6);
  EXPECT_TRUE(guest->reaches(kWeb6));
  for (const char* name : {"inward.test", "host.test"}) {
    EXPECT_FALSE(guest->reaches(guest->look_up(name))) << name;
  }
  EXPECT_THAT(asked(), ElementsAre("a.web.test", "six.test", "inward.test", "host.test"));

  // As if the address's time had run out.
  const Fd lasting = guest->connect(kWeb);
  const Fd six = guest->connect(kWeb6);
  must(run_nft(link->name_space(), "flush set inet unclone learned4"));
  EXPECT_FALSE(guest->reaches(kWeb));
  EXPECT_TRUE(echoes(lasting));

  EXPECT_EQ(guest->look_up("alias.test"), kWeb);
  must(link->open({.open = false, .allow = {"alias.test"}}));
  EXPECT_EQ(hear(six), "reset");
  EXPECT_TRUE(echoes(lasting));
  EXPECT_TRUE(guest->reaches(kWeb));

  must(link->open({.open = false, .allow = {"alias.test"}, .deny = {"web.test"}}));
  EXPECT_EQ(guest->look_up("alias.test"), "refused");
  EXPECT_FALSE(echoes(lasting));
  EXPECT_FALSE(guest->reaches(kWeb));
}

TEST_F(LinkTest, AFloodOfQuestionsIsBoundedAndHarmsNoNeighbour) {
  const auto links = home();
  const auto [link, guest] = plug(*links, {});
  const auto [other_link, neighbour] = plug(*links, {});
  const Fd socket = guest->connect(std::string(wire::kNameServer), SOCK_DGRAM, 53);
  EXPECT_EQ(guest->look_up("web.test"), kWeb);
  say(socket, "not a question");
  // On a busy machine the first of a flood may time out before the last is sent.
  const auto is_held_back = [&, flooder = guest.get()] {
    for (int i = 0; i < 64; ++i) say(socket, dns_query("mute.test"));
    return flooder->look_up("web.test") == "failed";
  };
  EXPECT_TRUE(is_held_back() || is_held_back() || is_held_back());
  EXPECT_EQ(neighbour->look_up("web.test"), kWeb);
}

}  // namespace
}  // namespace unclone::net
