#include "net/host_network.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
// The kernel's headers must follow the C library's.
#include <linux/netfilter.h>

#include "net/world_test.h"

namespace unclone::net {
namespace {

using testing::IsEmpty;
using testing::Not;

TEST_F(LinkTest, TheHostsTableAndTheLinksEachProtectTheHostAlone) {
  const auto links = home();
  const auto lax = home({kHostAddress});
  const auto [link, guest] = plug(*links, {});
  const auto [lax_link, trusted] = plug(*lax, {});
  const std::string table = host_rules();
  must(run_nft(host_, "flush ruleset"));
  EXPECT_FALSE(guest->reaches(kHostAddress));
  ip_in(host_, "addr add 198.51.100.7/24 dev wan");
  servers_.push_back(echo_server(host_, "198.51.100.7"));
  must(links->sweep());
  EXPECT_EQ(host_rules(), table);
  must(run_nft(host_, "flush table inet unclone"));
  EXPECT_FALSE(guest->reaches("198.51.100.7"));
  must(links->sweep());
  EXPECT_EQ(host_rules(), table);

  // A published port, as Docker makes them.
  must(run_nft(host_, R"(table ip published {
    chain prerouting {
      type nat hook prerouting priority -100;
      fib daddr type local meta l4proto { tcp, udp } th dport 8080 dnat to 10.1.0.5:7000
    }
  })"));
  must(run_nft(link->name_space(), "insert rule inet unclone by_address accept"));
  EXPECT_TRUE(guest->reaches(kIntranet));
  EXPECT_FALSE(guest->reaches(kHostAddress));
  EXPECT_FALSE(guest->reaches(kHostAddress6));
  EXPECT_FALSE(guest->reaches(kHostAddress, 8080));
  EXPECT_TRUE(trusted->reaches(kHostAddress, 8080));

  // Even a link without rules cannot use a foreign source, and nobody can begin a flow to it.
  must(run_nft(lax_link->name_space(), "flush ruleset"));
  const Fd far = bound_in(internet_, SOCK_DGRAM, {kWeb, 9});
  say_to(bound_in(lax_link->name_space(), SOCK_DGRAM, {kOtherWeb, 0}), {kWeb, 9}, "foreign");
  say_to(socket_in(lax_link->name_space(), AF_INET, SOCK_DGRAM), {kWeb, 9}, "own");
  EXPECT_EQ(hear(far), "own");
  const auto all = must(must(Routing::in(lax_link->name_space())).addresses());
  const Endpoint inner(std::ranges::find(all, "out", &Assigned::label)->address.address(), 9);
  const Fd sink = bound_in(lax_link->name_space(), SOCK_DGRAM, inner);
  const auto knock = [&](const Fd& from, const std::string& words) {
    say_to(socket_in(from, AF_INET, SOCK_DGRAM), inner, words);
    return hear(sink, kSilence);
  };
  const std::map<std::string, const Fd*> strangers{{"far", &internet_},
                                                   {"near", &guest->name_space()}};
  for (const auto& [name, from] : strangers) EXPECT_EQ(knock(*from, name), "silence");
  for (const auto& stranger : strangers) {
    // A spare that is being built puts the rules back.
    EXPECT_TRUE(comes_true([&] {
      must(run_nft(host_, "flush table inet unclone"));
      return knock(*stranger.second, stranger.first) == stranger.first;
    }));
  }
}

TEST_F(LinkTest, TheHostBoundsALinksConnectionsAndForgetsThemWithItsVeth) {
  const auto links = home();
  Plugged flooder = plug(*links, {});
  const auto [link, neighbour] = plug(*links, {});
  const Fd lasting = neighbour->connect(kWeb);
  sysctl_in(host_, "netfilter/nf_conntrack_udp_timeout", "600");
  const WayOut way = must(find_way_out(flooder.link->name_space())).value_or(WayOut());
  const Netfilter tracker = must(Netfilter::in(host_));
  const auto tracked = [&] {
    const auto is_its = [&](const Range& one) { return one == way.address(End::link, one.v6); };
    return must(tracker.tracked_from(is_its)).size();
  };
  const auto flood = [&](const char* address, std::uint16_t first, std::uint16_t end) {
    const Fd socket =
        socket_in(flooder.link->name_space(), Endpoint(address, 0).storage.sin6_family, SOCK_DGRAM);
    for (std::uint16_t port = first; port < end; ++port) say_to(socket, {address, port}, "x");
  };

  // As if the guest had fooled its link's count.
  must(run_nft(flooder.link->name_space(), "flush ruleset"));
  flood(kWeb6, 10'000, 10'010);
  flood(kWeb, 10'000, 18'500);
  const std::size_t full = tracked();
  EXPECT_THAT(full, testing::AllOf(testing::Gt(8000), testing::Le(8192)));
  // Another's change makes the sweep compare our table, which must keep its counts.
  must(run_nft(host_, "add table ip other"));
  must(links->sweep());
  flood(kWeb, 20'000, 20'300);
  EXPECT_THAT(tracked(), testing::AllOf(testing::Ge(full), testing::Le(8192)));
  EXPECT_TRUE(neighbour->reaches(kWeb));

  // Even a process that never saw the veth knows of it.
  HostNetwork successor(must(Fd::open(host_.proc_path(), O_RDONLY)), {});
  flooder = {};
  EXPECT_TRUE(comes_true([&] { return !must(Routing::in(host_)).index_of(way.host_device()); }));
  EXPECT_TRUE(successor.remembers(way));
  EXPECT_GE(tracked(), full);
  EXPECT_THAT(must(tracker.keys({NFPROTO_INET, "connections"})),
              testing::Contains(testing::StartsWith(way.host_device() + '\0')));
  must(links->sweep());
  EXPECT_EQ(tracked(), 0);
  EXPECT_TRUE(comes_true([&] { return !successor.remembers(way); }));
  const auto is_any = [](const Range& /*source*/) { return true; };
  EXPECT_THAT(must(tracker.tracked_from(is_any)), Not(IsEmpty()));
  EXPECT_TRUE(echoes(lasting));
}

TEST_F(LinkTest, SegmentsFitTheHostsUplink) {
  const auto links = home();
  const auto [link, guest] = plug(*links, {});
  const auto segment_size = [](const Fd& socket) {
    int size = 0;
    socklen_t length = sizeof size;
    ::getsockopt(socket.get(), SOL_TCP, TCP_MAXSEG, &size, &length);
    return size;
  };
  EXPECT_GT(segment_size(guest->connect(kWeb)), 1400);
  ip_in(host_, "link set wan mtu 1300");
  EXPECT_LE(segment_size(guest->connect(kWeb)), 1260);
}

TEST_F(LinkTest, WorksBesideDockerAndLeavesNothingBehind) {
  if (!find_program("iptables")) GTEST_SKIP() << "iptables is not installed";
  auto links = home();
  Plugged plugged = plug(*links, {});
  shell_in(host_, "iptables -P FORWARD DROP; ip6tables -P FORWARD DROP");
  const Fd datagrams = plugged.guest->connect(kWeb, SOCK_DGRAM);
  say(datagrams, "dropped");
  EXPECT_EQ(hear(datagrams, kSilence), "silence");

  // In one step, as a spare that is being built may find the chain at any moment.
  const std::string dockers = shell_in(host_, R"(start() {
      printf '%s\n' '*filter' ':DOCKER-USER -' '-A FORWARD -j DOCKER-USER' \
        "-A DOCKER-USER -d $2 -j REJECT" '-A DOCKER-USER -j RETURN' COMMIT | $1-restore --noflush
      $1 -S | grep -v unclone
    }
    start iptables 203.0.113.11
    start ip6tables 2001:db8:9::9)");
  must(links->sweep());
  EXPECT_TRUE(plugged.guest->reaches(kWeb));
  EXPECT_TRUE(plugged.guest->reaches(kWeb6));
  EXPECT_FALSE(plugged.guest->reaches(kOtherWeb));

  // Another home's sweep leaves what this one needs.
  const auto other = home();
  must(other->sweep());
  EXPECT_TRUE(plugged.guest->reaches(kWeb));

  plugged = {};
  links.reset();
  EXPECT_TRUE(comes_true([&] {
    must(other->sweep());
    return host_rules().find("unclone") == std::string::npos;
  }));
  EXPECT_THAT(host_devices(), Not(HasSubstr("unclone")));
  EXPECT_EQ(shell_in(host_, "iptables -S; ip6tables -S"), dockers);
}

}  // namespace
}  // namespace unclone::net
