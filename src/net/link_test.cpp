#include "net/link.h"

#include <netinet/tcp.h>
#include <seccomp.h>
#include <sys/resource.h>

#include "net/world_test.h"

namespace unclone::net {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

TEST_F(LinkTest, NothingPassesBeforeOpenAndTheFirstPacketAfterItDoes) {
  const auto links = home();
  const auto link = must(links->take({}));
  const TestGuest guest(*link);
  ip_in(guest.name_space(),
        fmt::format("neigh replace {0} lladdr {2} dev eth0\nneigh replace {1} lladdr {2} dev eth0",
                    wire::kGateway, wire::kGateway6, wire::kGatewayMac));
  const Fd sink = bound_in(internet_, SOCK_DGRAM, {kWeb, 9});
  const Fd four = guest.connect(kWeb, SOCK_DGRAM);
  const Fd six = guest.connect(kWeb6, SOCK_DGRAM);
  const Fd names = guest.connect(std::string(wire::kNameServer), SOCK_DGRAM, 53);
  say(guest.connect(kWeb, SOCK_DGRAM, 9), "early");
  say(six, "early");
  say(names, dns_query("web.test"));
  EXPECT_EQ(hear(sink, kSilence), "silence");
  ip_in(guest.name_space(),
        fmt::format("link set eth0 address 02:00:00:00:00:77\n"
                    "neigh replace {0} lladdr {2} dev eth0\nneigh replace {1} lladdr {2} dev eth0",
                    wire::kGateway, wire::kGateway6, wire::kGatewayMac));

  must(link->open({}));
  EXPECT_TRUE(echoes(four));
  EXPECT_TRUE(echoes(six));
  EXPECT_EQ(guest.look_up("other.test"), kOtherWeb);
  EXPECT_THAT(asked(), ElementsAre("other.test"));
}

TEST_F(LinkTest, OpenEgressReachesTheInternetAndOfTheRestOnlyWhatIsReachable) {
  const auto strict = home();
  const auto lax =
      home({"10.1.0.0/16", "172.16.0.0/12", "192.168.0.5", "100.64.0.0/10", "fd00::/8",
            "64:ff9b::/96", "2002::/16", kHostAddress, kHostAddress6, "198.18.0.0/15"});
  const auto [link, guest] = plug(*strict, {});
  const auto [lax_link, trusted] = plug(*lax, {});
  for (const char* address : {kWeb, kWeb6, "64:ff9b::203.0.113.11"}) {
    EXPECT_TRUE(guest->reaches(address)) << address;
  }
  for (const char* address : {kIntranet, "172.16.0.5", "192.168.0.5", "100.99.0.5", "fd00:1::5",
                              "64:ff9b::10.1.0.5", "2002:a01:5::1", kHostAddress, kHostAddress6}) {
    EXPECT_FALSE(guest->reaches(address)) << address;
    EXPECT_TRUE(trusted->reaches(address)) << address;
  }
  EXPECT_FALSE(trusted->reaches("10.2.0.5"));

  // The host's end of each veth is the host too, and the other end is another sandbox.
  servers_.push_back(std::make_unique<TestServer>(
      host_, Endpoint("0.0.0.0", 7001), [](const std::string& request, bool) { return request; }));
  EXPECT_TRUE(trusted->connect(kHostAddress, SOCK_STREAM, 7001));
  for (const Fd* name_space : {&std::as_const(host_), &link->name_space()}) {
    for (const Assigned& one : must(must(Routing::in(*name_space)).addresses())) {
      if (!one.address.address().starts_with("198.19.")) continue;
      EXPECT_FALSE(trusted->reaches(one.address.address(), 7001));
    }
  }
  must(lax_link->open({.open = false, .allow = {kWeb}}));
  EXPECT_FALSE(trusted->reaches(kIntranet));
}

TEST_F(LinkTest, LinkLocalAndMetadataAddressesAreRefusedBeforeAnyRuleAdmits) {
  const auto links = home({"0.0.0.0/0", "::/0"});
  const Egress everything{.allow = {"0.0.0.0/0", "::/0"}};
  const auto link = must(links->take(everything));
  const std::string chain = must(run_nft(link->name_space(), "list chain inet unclone by_address"));
  const auto first_rule = [&](const std::string& family) {
    const std::size_t start = chain.find("ct original " + family + " daddr");
    return chain.substr(start, chain.find('\n', start) - start);
  };
  for (const char* range : {"169.254.0.0/16", "100.100.100.200", "168.63.129.16", "127.0.0.0/8"}) {
    EXPECT_THAT(first_rule("ip"), HasSubstr(range));
  }
  for (const char* range :
       {"fe80::/10", "fd00:ec2::/32", "64:ff9b::a9fe:0/112", "2002:a9fe::/32"}) {
    EXPECT_THAT(first_rule("ip6"), HasSubstr(range));
  }
  for (const char* family : {"ip", "ip6"}) {
    EXPECT_THAT(first_rule(family), testing::EndsWith(" goto refuse"));
    EXPECT_THAT(first_rule(family), Not(HasSubstr("!=")));
  }
  EXPECT_THAT(complaint(links->check({.allow = {"169.254.169.254"}})), HasSubstr("link-local"));
}

TEST_F(LinkTest, CheckRefusesWhatWouldNotBeHonoured) {
  const auto links = home({"10.1.0.0/16"});
  must(links->check({.allow = {kWeb, kIntranet, "10.0.0.0/8", "0.0.0.0/0", "*.web.test"},
                     .deny = {"192.168.0.0/16"}}));
  for (const char* closed : {"10.2.0.0/16", "fd00::1", kHostAddress}) {
    EXPECT_THAT(complaint(links->check({.allow = {closed}})), HasSubstr("setting 'reachable'"));
  }
  EXPECT_THAT(complaint(links->check({.deny = std::vector<std::string>(1001, kWeb)})),
              HasSubstr("the most is 1000"));
  EXPECT_THAT(complaint(links->take({.allow = {"a }; flush ruleset"}})),
              HasSubstr("not a destination"));
  EXPECT_THAT(complaint(links->adopt(must(make_name_space()))), HasSubstr("not a sandbox's"));
}

TEST_F(LinkTest, EgressThatIsOffLeavesTheHostAloneUntilItIsOpened) {
  sysctl_in(host_, "ipv6/conf/all/forwarding", "0");
  const auto links = home();
  const auto [link, guest] = plug(*links, Egress::off());
  EXPECT_FALSE(guest->reaches(kWeb));
  EXPECT_FALSE(guest->reaches(kWeb6));
  EXPECT_EQ(guest->look_up("web.test"), "refused");
  must(links->sweep());
  EXPECT_THAT(asked(), IsEmpty());
  EXPECT_EQ(host_rules(), "");
  EXPECT_THAT(host_devices(), Not(HasSubstr("unclone")));
  EXPECT_EQ(shell_in(host_, "cat /proc/sys/net/ipv4/ip_forward"), "0\n");

  must(link->open({}));
  EXPECT_TRUE(guest->reaches(kWeb));
  EXPECT_THAT(host_devices(), HasSubstr("unclone"));
  EXPECT_FALSE(guest->reaches(kWeb6));
  EXPECT_EQ(shell_in(host_, "cat /proc/sys/net/ipv6/conf/all/forwarding"), "0\n");
}

TEST_F(LinkTest, NewRulesCutTheFlowsThatTheyForbidAndKeepTheOthers) {
  const auto links = home();
  const auto [link, guest] = plug(*links, {});
  const Fd kept = guest->connect(kWeb);
  const Fd cut = guest->connect(kOtherWeb);
  const Fd cut6 = guest->connect(kWeb6);
  const Fd far = bound_in(internet_, SOCK_DGRAM, {kOtherWeb, 9});
  const Fd near = guest->connect(kOtherWeb, SOCK_DGRAM, 9);
  say(near, "hello");
  must(wait_readable(far, kPatience, "a datagram"));
  Endpoint from;
  ::recvfrom(far.get(), nullptr, 0, 0, from.raw(), &from.size);
  say_to(far, from, "before");
  EXPECT_EQ(hear(near), "before");

  must(link->open({.open = false, .allow = {"203.0.113.0/24"}, .deny = {kOtherWeb}}));
  // Neither has sent anything.
  EXPECT_EQ(hear(cut), "reset");
  EXPECT_EQ(hear(cut6), "reset");
  EXPECT_TRUE(echoes(kept));
  say_to(far, from, "after");
  EXPECT_EQ(hear(near, kSilence), "silence");
  EXPECT_TRUE(guest->reaches(kWeb));
  EXPECT_FALSE(guest->reaches(kOtherWeb));

  must(link->open({.deny = {kOtherWeb}}));
  EXPECT_TRUE(guest->reaches(kWeb6));
  EXPECT_FALSE(guest->reaches("64:ff9b::203.0.113.11"));

  Egress longest{.open = false};
  for (std::size_t i = 1; i < kMostDestinations; ++i) {
    longest.allow.push_back(fmt::format("2001:db8:2:{:x}::/64", 2 * i));
    longest.deny.push_back(fmt::format("2001:db8:3:{:x}::/64", 2 * i));
  }
  longest.allow.emplace_back(kOtherWeb);
  must(link->open(longest));
  EXPECT_TRUE(guest->reaches(kOtherWeb));
  EXPECT_FALSE(echoes(kept));
}

TEST_F(LinkTest, AnAdoptedLinkKeepsItsDirectConnectionsAndWhatItLearned) {
  const Egress egress{.open = false, .allow = {"web.test", "other.test", kWeb6}};
  auto before = home();
  auto [link, guest] = plug(*before, egress);
  const Fd lasting = guest->connect(kWeb6);
  const Fd checked = guest->connect(guest->look_up("web.test"));
  EXPECT_TRUE(echoes(checked));
  Fd name_space = must(Fd::open(link->name_space().proc_path(), O_RDONLY));
  link.reset();
  before.reset();
  EXPECT_EQ(hear(checked), "reset");
  EXPECT_TRUE(echoes(lasting));

  const auto after = home();
  const auto adopted = must(after->adopt(std::move(name_space)));
  must(adopted->open(egress));
  EXPECT_TRUE(echoes(lasting));
  EXPECT_TRUE(guest->reaches(kWeb));
  EXPECT_TRUE(guest->reaches(guest->look_up("other.test", SOCK_STREAM)));
  must(adopted->open(Egress::off()));
  EXPECT_EQ(hear(lasting), "reset");
  guest.reset();
}

TEST_F(LinkTest, NoForeignSourceAndNoOldSessionGetsOut) {
  const auto links = home();
  const auto [link, guest] = plug(*links, {});
  for (const auto& [to, foreign, own] : {std::tuple{kWeb, kOtherWeb, kGuestAddress},
                                         {kWeb6, "2001:db8:9::9", "fd75:6e63:6c6f::77"}}) {
    const Fd sink = bound_in(internet_, SOCK_DGRAM, {to, 9});
    say_to(bound_in(guest->name_space(), SOCK_DGRAM, {foreign, 0}), {to, 9}, "foreign");
    say_to(bound_in(guest->name_space(), SOCK_DGRAM, {own, 0}), {to, 9}, "own");
    EXPECT_EQ(hear(sink), "own");
  }

  // The guest has used one of its eight addresses.
  const Fd sink = bound_in(internet_, SOCK_DGRAM, {kWeb, 10});
  for (int i = 2; i <= 9; ++i) {
    const std::string source = fmt::format("100.77.2.{}", i);
    say_to(bound_in(guest->name_space(), SOCK_DGRAM, {source, 0}), {kWeb, 10}, source);
    EXPECT_EQ(hear(sink, i <= 8 ? kPatience : kSilence), i <= 8 ? source : "silence");
  }

  // A socket that believes in a connection which this link has never seen, as a clone's would.
  Fd wiretap;
  {
    const Visit visit = must(Visit::to(internet_));
    wiretap = Fd(::socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_TCP));
  }
  const auto resume = [](const Fd& name_space) {
    Fd old = socket_in(name_space, AF_INET, SOCK_STREAM);
    Endpoint to(kWeb, kEchoPort);
    int repair = TCP_REPAIR_ON;
    EXPECT_EQ(::setsockopt(old.get(), SOL_TCP, TCP_REPAIR, &repair, sizeof repair), 0);
    EXPECT_EQ(::connect(old.get(), to.raw(), to.size), 0);
    // This sends a segment.
    repair = TCP_REPAIR_OFF;
    EXPECT_EQ(::setsockopt(old.get(), SOL_TCP, TCP_REPAIR, &repair, sizeof repair), 0);
    return old;
  };
  const Fd stopped = resume(guest->name_space());
  EXPECT_EQ(hear(wiretap, kSilence), "silence");
  sysctl_in(link->name_space(), "netfilter/nf_conntrack_tcp_loose", "1");
  must(run_nft(link->name_space(), "insert rule inet unclone from_guest ct state new accept"));
  const Fd passed = resume(guest->name_space());
  EXPECT_NE(hear(wiretap), "silence");
}

TEST_F(LinkTest, WorksWithMoreDescriptorsThanSelectTakesAndLeavesThemAlone) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max<rlim_t>(limit.rlim_cur, 2048);
  if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) GTEST_SKIP() << "too few descriptors are allowed";
  const Fd locked = must(Fd::open(resolv_conf(), O_RDWR));
  ASSERT_EQ(::lockf(locked.get(), F_TLOCK, 0), 0);
  std::vector<Fd> crowd(1100);
  for (Fd& one : crowd) one = must(Fd::open("/dev/null", O_RDONLY));

  EXPECT_EQ(host_rules(), "");
  struct flock holder{.l_type = F_WRLCK};
  ASSERT_EQ(::fcntl(locked.get(), F_OFD_GETLK, &holder), 0);
  EXPECT_EQ(holder.l_type, F_WRLCK);

  const auto links = home();
  const auto [link, guest] = plug(*links, {.open = false, .allow = {"web.test"}});
  EXPECT_TRUE(guest->reaches(guest->look_up("web.test")));
  EXPECT_THAT(host_rules(), HasSubstr("masquerade"));
}

TEST(LinksObstacle, APassingShortageIsNone) {
  if (const auto why = Links::why_relayed()) GTEST_SKIP() << "there is a real one, as " << *why;
  const auto is_obstacle = [](int error) {
    bool found = false;
    // The filter ends with the thread.
    std::thread([&] {
      const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                     seccomp_release);
      seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(error), SCMP_SYS(unshare), 0, nullptr);
      EXPECT_EQ(seccomp_load(filter.get()), 0);
      found = Links::why_relayed().has_value();
    }).join();
    return found;
  };
  for (const int error : {EPERM, EINVAL, ENOSYS}) EXPECT_TRUE(is_obstacle(error)) << error;
  for (const int error : {ENOMEM, EMFILE, ENOSPC}) EXPECT_FALSE(is_obstacle(error)) << error;
}

}  // namespace
}  // namespace unclone::net
