// A guest, a host and an internet for the tests of links, each a namespace that the test makes.
// None has a route to the real machine.
#pragma once

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <fcntl.h>
#include <net/if.h>
#include <resolv.h>
#include <sys/ioctl.h>
// The kernel's headers must follow the C library's.
#include <linux/if_tun.h>

#include <map>
#include <mutex>

#include "base/bytes.h"
#include "base/io/file.h"
#include "base/process/tool.h"
#include "net/dns/message.h"
#include "net/filter/netfilter.h"
#include "net/link.h"
#include "net/routing.h"
#include "net/sockets_test.h"
#include "wire/network.h"

namespace unclone::net {

inline constexpr const char* kWeb = "203.0.113.10";
inline constexpr const char* kOtherWeb = "203.0.113.11";
inline constexpr const char* kWeb6 = "2001:db8:1::10";
inline constexpr const char* kHostAddress = "198.51.100.1";
inline constexpr const char* kHostAddress6 = "2001:db8::1";
inline constexpr const char* kIntranet = "10.1.0.5";
inline constexpr const char* kGuestAddress = "100.77.1.2";
inline constexpr std::uint16_t kEchoPort = 7000;

inline std::string shell_in(const Fd& name_space, const std::string& script) {
  return must(run_tool({.arguments = {"nsenter", "--net=/proc/self/fd/3", "sh", "-ec", script},
                        .environment = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin"},
                        .descriptors = {{3, name_space.get()}}},
                       30s));
}

inline void ip_in(const Fd& name_space, const std::string& lines) {
  shell_in(name_space, "ip -batch - <<END\n" + lines + "\nEND");
}

inline void sysctl_in(const Fd& name_space, std::string_view name, std::string_view value) {
  must(set_sysctl(name_space, name, value));
}

inline bool comes_true(const std::function<bool()>& condition) {
  for (const Deadline deadline = kPatience; !deadline.passed(); must(back_off(5ms))) {
    if (condition()) return true;
  }
  return false;
}

inline std::string be16(std::size_t value) {
  return std::string(bytes_of(htons(static_cast<std::uint16_t>(value))));
}

inline std::string dns_name(const std::string& name) {
  std::string packed(NS_MAXCDNAME, '\0');
  packed.resize(static_cast<std::size_t>(
      ::dn_comp(name.c_str(), as_writable(packed), NS_MAXCDNAME, nullptr, nullptr)));
  return packed;
}

inline std::string dns_query(const std::string& name) {
  return be16(4242) + be16(0x100) + be16(1) + std::string(6, '\0') + dns_name(name) + be16(ns_t_a) +
         be16(ns_c_in);
}

inline std::string dns_record(const std::string& owner, const std::string& value) {
  const auto address = Range::parse(value);
  const std::string data =
      address ? std::string(bytes_of(address->bytes).substr(0, address->size())) : dns_name(value);
  const ns_type of_address = address && address->v6 ? ns_t_aaaa : ns_t_a;
  return dns_name(owner) + be16(address ? of_address : ns_t_cname) + be16(ns_c_in) + be16(0) +
         be16(60) + be16(data.size()) + data;
}

/// Every reply also has an address for a name that was not asked for.
inline std::string zone_reply(const std::string& query, std::string name) {
  static const std::map<std::string, std::string> zone{
      {"web.test", kWeb},         {"a.web.test", kWeb},       {"other.test", kOtherWeb},
      {"six.test", kWeb6},        {"alias.test", "web.test"}, {"inward.test", kIntranet},
      {"host.test", kHostAddress}};
  if (name == "mute.test") return {};
  std::string records = dns_record("stray.test", kOtherWeb);
  std::size_t count = 1;
  for (; zone.contains(name); name = zone.at(name), ++count) {
    records += dns_record(name, zone.at(name));
  }
  return query.substr(0, 2) + be16(0x8180) + be16(1) + be16(count) + std::string(4, '\0') +
         query.substr(NS_HFIXEDSZ) + records;
}

/// A kernel's network stack at the other end of a link's TAP.
class TestGuest {
 public:
  explicit TestGuest(const Link& link) : far_(::fcntl(link.tap().get(), F_DUPFD_CLOEXEC, 0)) {
    {
      const Visit visit = must(Visit::to(name_space_));
      near_ = must(Fd::open("/dev/net/tun", O_RDWR));
      ifreq request{};
      std::string_view("eth0").copy(request.ifr_name, IFNAMSIZ - 1);
      request.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR;
      EXPECT_EQ(::ioctl(near_.get(), TUNSETIFF, &request), 0);
      must(set_sysctl(name_space_, "ipv6/conf/eth0/accept_dad", "0"));
    }
    pump_.emplace(std::vector{near_.get(), far_.get()}, [this](int ready, auto& /*watched*/) {
      std::array<char, 2048> frame{};
      const ssize_t size = ::read(ready, frame.data(), frame.size());
      const Fd& other = ready == near_.get() ? far_ : near_;
      if (size > 0) best_effort(other.write_all({frame.data(), static_cast<std::size_t>(size)}));
    });
    ip_in(name_space_, fmt::format("link set eth0 up\n"
                                   "addr add {0}/32 dev eth0\n"
                                   "addr add fd75:6e63:6c6f::77/128 dev eth0 nodad\n"
                                   "route add default via {1} dev eth0 onlink\n"
                                   "route add default via {2} dev eth0 onlink",
                                   kGuestAddress, wire::kGateway, wire::kGateway6));
  }

  const Fd& name_space() const { return name_space_; }

  Fd connect(const std::string& address, int type = SOCK_STREAM,
             std::uint16_t port = kEchoPort) const {
    Endpoint to(address, port);
    Fd socket = socket_in(name_space_, to.storage.sin6_family, type);
    if (::connect(socket.get(), to.raw(), to.size) == 0) return socket;
    std::array connected{pollfd{socket.get(), POLLOUT, 0}};
    EXPECT_TRUE(wait_for_any(connected, kPatience, "a connection")) << address << " hangs";
    if (connected[0].revents == POLLOUT) return socket;
    return {};
  }

  /// TCP and UDP must agree, and a refusal must be heard.
  bool reaches(const std::string& address, std::uint16_t port = kEchoPort) const {
    const Fd stream = connect(address, SOCK_STREAM, port);
    const Fd datagrams = connect(address, SOCK_DGRAM, port);
    say(datagrams, "ping");
    EXPECT_EQ(hear(datagrams), stream ? "ping" : "reset") << address;
    return stream && echoes(stream);
  }

  /// The first address, or "refused" or "failed".
  std::string look_up(const std::string& name, int type = SOCK_DGRAM) const {
    const Fd socket = connect(std::string(wire::kNameServer), type, 53);
    const std::string query = dns_query(name);
    say(socket, type == SOCK_STREAM ? be16(query.size()) + query : query);
    const std::string reply = hear(socket).substr(type == SOCK_STREAM ? 2 : 0);
    const auto answer = Question::parse(query)->read(reply, 4242);
    if (!answer) return "no answer";
    EXPECT_THAT(reply, HasSubstr(dns_name(name)));
    if (answer->failed) return (reply[3] & 15) == ns_r_refused ? "refused" : "failed";
    return answer->addresses.empty() ? "none" : answer->addresses[0].address();
  }

 private:
  Fd name_space_ = must(make_name_space());
  Fd near_;
  Fd far_;
  std::optional<Pump> pump_;
};

struct Plugged {
  std::unique_ptr<Link> link;
  std::unique_ptr<TestGuest> guest;
};

class LinkTest : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto why = Links::why_relayed())
      GTEST_SKIP() << "this process cannot route links, as " << *why;
    host_ = must(make_name_space());
    internet_ = must(make_name_space());
    for (const Fd* one : {&host_, &internet_}) sysctl_in(*one, "ipv6/conf/default/accept_dad", "0");
    sysctl_in(host_, "ipv4/ip_forward", "0");
    sysctl_in(host_, "ipv6/conf/all/forwarding", "1");
    must(must(Routing::in(host_))
             .add_veth({"wan", "02:00:00:00:00:01"}, {"wan", "02:00:00:00:00:02"}, internet_));
    std::string lines = R"(link set lo up
      link set wan up
      addr add 198.51.100.2/24 dev wan
      addr add 2001:db8::2/64 dev wan nodad
      neigh add 2001:db8::1 lladdr 02:00:00:00:00:01 dev wan
      route add default via 198.51.100.1)";
    const std::array served{kWeb,
                            kOtherWeb,
                            kWeb6,
                            kIntranet,
                            "10.2.0.5",
                            "172.16.0.5",
                            "192.168.0.5",
                            "100.99.0.5",
                            "fd00:1::5",
                            "64:ff9b::10.1.0.5",
                            "64:ff9b::203.0.113.11",
                            "2002:a01:5::1"};
    for (const char* address : served) lines += fmt::format("\naddr add {} dev lo", address);
    ip_in(internet_, lines);
    for (const char* address : served) servers_.push_back(echo_server(internet_, address));
    ip_in(host_, R"(link set lo up
      link set wan up
      addr add 198.51.100.1/24 dev wan
      addr add 2001:db8::1/64 dev wan nodad
      neigh add 2001:db8::2 lladdr 02:00:00:00:00:02 dev wan
      route add default via 198.51.100.2
      route add default via 2001:db8::2)");
    for (const char* own : {kHostAddress, kHostAddress6})
      servers_.push_back(echo_server(host_, own));
    servers_.push_back(std::make_unique<TestServer>(
        host_, Endpoint("127.0.0.53", 53),
        [this](const std::string& request, bool by_tcp) { return answer(request, by_tcp); }));
    // Nothing listens on the first.
    must(write_file(resolv_conf(), "# comment\nnameserver 127.0.0.54\nnameserver\t127.0.0.53\n"));
  }

  static std::unique_ptr<TestServer> echo_server(const Fd& name_space, const char* address) {
    return std::make_unique<TestServer>(name_space, Endpoint(address, kEchoPort),
                                        [](const std::string& request, bool) { return request; });
  }

  std::string answer(const std::string& request, bool by_tcp) {
    const std::string query = request.substr(by_tcp ? 2 : 0);
    const std::string name = Question::parse(query)->name();
    const std::scoped_lock lock(mutex_);
    asked_.push_back(name);
    const std::string reply = zone_reply(query, name);
    return by_tcp ? be16(reply.size()) + reply : reply;
  }

  std::vector<std::string> asked() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(asked_, {});
  }

  Path resolv_conf() const { return folder_.path() / "resolv.conf"; }

  std::unique_ptr<Links> home(std::vector<std::string> reachable = {}) const {
    const Visit visit = must(Visit::to(host_));
    return std::make_unique<Links>(Settings{true, std::move(reachable), resolv_conf()});
  }

  static Plugged plug(Links& links, const Egress& egress) {
    Plugged plugged{must(links.take(egress))};
    plugged.guest = std::make_unique<TestGuest>(*plugged.link);
    must(plugged.link->open(egress));
    return plugged;
  }

  std::string host_rules() const { return must(run_nft(host_, "list ruleset")); }
  std::string host_devices() const { return shell_in(host_, "ip -brief link"); }

  WorkFolder folder_ = test_folder();
  Fd host_;
  Fd internet_;
  std::mutex mutex_;
  std::vector<std::string> asked_;
  std::vector<std::unique_ptr<TestServer>> servers_;
};

}  // namespace unclone::net
