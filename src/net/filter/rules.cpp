#include "net/filter/rules.h"

#include "base/random.h"
#include "base/text/text.h"
#include "net/filter/refusal_log.h"
#include "wire/network.h"

namespace unclone::net {
namespace {

constexpr unsigned kMostConnections = 8192;

constexpr std::string_view kRefuseChain = R"(
  chain refuse {
    meta l4proto tcp reject with tcp reset
    reject with icmpx type admin-prohibited
  })";

// Each source address costs a place in the neighbour table that the whole host shares, and each
// connection one in the host's table of connections. So both are bounded.
//
// Packets are judged before routing, so that one without a route is refused like any other, and
// before they are diverted, so that the log has the address that the guest meant.
// The chain `output` is for the VMM, which may live in this namespace. A relay must find its
// neighbours, as a host's end of a veth is told them.
constexpr std::string_view kLinkSkeleton = R"(
table netdev unclone {{
  set passing {{ type ether_type; }}
  set sources4 {{ type ipv4_addr; size 8; flags dynamic, timeout; timeout 5m; }}
  set sources6 {{ type ipv6_addr; size 8; flags dynamic, timeout; timeout 5m; }}
  chain gate {{
    type filter hook ingress device "{tap}" priority 0; policy drop;
    meta protocol != @passing drop
    ip saddr {guests4} update @sources4 {{ ip saddr }} accept
    arp saddr ip {guests4} update @sources4 {{ arp saddr ip }} accept
    ip6 saddr {guests6} update @sources6 {{ ip6 saddr }} accept
    ip6 saddr fe80::/64 update @sources6 {{ ip6 saddr }} accept
  }}
}}
table inet unclone {{
  set stamp {{ type mark; }}
  set learned4 {{ type ipv4_addr; size 8192; flags timeout; }}
  set learned6 {{ type ipv6_addr; size 8192; flags timeout; }}
  set kept4 {{ type ipv4_addr; }}
  set kept6 {{ type ipv6_addr; }}
  {refuse}
  chain admit {{
    ct status confirmed accept
    limit rate over 1000/second burst 5000 packets goto refuse
    ct count over {most} goto refuse
    accept
  }}
  chain by_name {{
  }}
  chain by_address {{
  }}
  chain from_guest {{
    icmpv6 type 135-136 accept
    ip6 saddr != {guests6} drop
    ip hdrlength != 5 drop
    exthdr rt exists drop
    ct state invalid,related,untracked drop
    ct state new tcp flags & (syn | ack | rst | fin) != syn drop
    ip daddr {name_server} limit rate over 2000/second burst 2000 packets drop
    ip daddr {name_server} udp dport 53 accept
    ip daddr {name_server} tcp dport 53 accept
    ip daddr {gateway4} icmp type echo-request accept
    ip6 daddr {gateway6} icmpv6 type echo-request accept
    ct direction original goto by_address
  }}
  chain prerouting {{
    type filter hook prerouting priority -150; policy drop;
    iifname "{tap}" goto from_guest
    iifname "{veth}" icmpv6 type nd-neighbor-solicit accept
    ct direction reply goto by_address
  }}
  chain forward {{
    type filter hook forward priority 0; policy drop;
    icmpv6 type 135-136 drop
    iifname "{tap}" oifname "{veth}" accept
    iifname "{veth}" oifname "{tap}" accept
  }}
  chain output {{
    type filter hook output priority 0; policy drop;
    icmpv6 type mld2-listener-report drop
    oifname "{tap}" accept
    oifname "{veth}" icmpv6 type nd-neighbor-advert accept
    ct state related accept
    ct state established tcp flags rst accept
  }}
  chain postrouting {{
    type nat hook postrouting priority 100;
  }}
}}
)";

// A port that Docker publishes is the host's by its address, but arrives in `forward`.
//
// Connections are counted here again, as a guest can end one in its link's table alone: with a
// reset whose hop limit runs out on the way.
constexpr std::string_view kHostTable = R"(
add table inet unclone
delete table inet unclone
table inet unclone {{
  set connections {{ type ifname; size 65535; flags dynamic; }}
  {refuse}
  chain within_limit {{
    ct status confirmed return
    ct state new add @connections {{ iifname ct count over {most} }} goto refuse
  }}
  chain only_vouched {{
    ip saddr & 0.0.0.7 == 0.0.0.{vouched} return
    ip6 saddr & ::7 == ::{vouched} return
    goto refuse
  }}
  chain from_link {{
    oifname "{veths}*" drop
    ct state invalid,untracked drop
    ct status dnat jump only_vouched
    jump within_limit
    tcp flags syn tcp option maxseg size set rt mtu
  }}
  chain to_link {{
    ct state invalid,new,untracked drop
    tcp flags syn tcp option maxseg size set rt mtu
  }}
  chain prerouting {{
    type filter hook prerouting priority -300;
    iifname "{veths}*" fib saddr . iif oif missing drop
  }}
  chain input {{
    type filter hook input priority -10;
    iifname "{veths}*" jump only_vouched
    iifname "{veths}*" jump within_limit
  }}
  chain forward {{
    type filter hook forward priority -10;
    iifname "{veths}*" jump from_link
    oifname "{veths}*" jump to_link
  }}
  chain postrouting {{
    type nat hook postrouting priority 100;
    iifname "{veths}*" masquerade
  }}
}}
)";

struct Family {
  bool v6;
  std::string_view word;
  char digit;
};
constexpr std::array<Family, 2> kFamilies{{{false, "ip", '4'}, {true, "ip6", '6'}}};

/// Matches a connection's far end, whichever way the packet goes. Empty if nothing would match.
std::string leads_to(const Ranges& ranges, Family family, std::string_view relation = "") {
  std::vector<std::string> cidrs;
  for (const Range& range : outermost(ranges)) {
    if (range.v6 == family.v6) cidrs.push_back(range.cidr());
  }
  if (cidrs.empty()) return {};
  return fmt::format("ct original {} daddr {}{{ {} }}", family.word, relation, join(cidrs, ", "));
}

/// Replaces one chain of a link, or adds it to a link that an earlier release has made.
class Chain {
 public:
  explicit Chain(std::string_view name, std::string_view hook = {})
      : name_(name),
        text_(fmt::format("add chain inet unclone {0} {1}\nflush chain inet unclone {0}\n", name,
                          hook)) {}

  void add(std::string_view rule) {
    text_ += fmt::format("add rule inet unclone {} {}\n", name_, rule);
  }
  void add_if(const std::string& match, std::string_view rest) {
    if (!match.empty()) add(fmt::format("{} {}", match, rest));
  }
  /// A rule for the connections that lead to any of them.
  void add_for(const RangesByPort& places, Family family, std::string_view rest) {
    for (const auto& [port, ranges] : places) {
      const std::string match = leads_to(ranges, family);
      if (port == 0) add_if(match, rest);
      for (const char* protocol : {"tcp", "udp"}) {
        if (port == 0) break;
        add_if(match,
               fmt::format("meta l4proto {} ct original proto-dst {} {}", protocol, port, rest));
      }
    }
  }
  const std::string& text() const { return text_; }

 private:
  std::string_view name_;
  std::string text_;
};

/// What is past the rate is dropped, which makes TCP slow down.
std::string pace_rules(std::uint64_t rate) {
  // The kernel's arithmetic overflows with much more.
  constexpr std::uint64_t kHighestRate = std::uint64_t{8} << 30;
  constexpr unsigned kLargestPacket = 66'000;
  Chain up("pace_up", "{ type filter hook prerouting priority 10; }");
  Chain down("pace_down", "{ type filter hook postrouting priority 10; }");
  if (rate != 0) {
    const std::string limit = fmt::format("limit rate over {} bytes/second burst {} bytes drop",
                                          std::min(rate, kHighestRate), kLargestPacket);
    up.add(fmt::format(R"(iifname "{}" {})", kTapName, limit));
    down.add(fmt::format(R"(oifname "{}" {})", kTapName, limit));
  }
  // An earlier release's link has its limit in this one.
  return Chain("pace").text() + up.text() + down.text();
}

std::string refusing(Reason reason) {
  return fmt::format("meta mark set {} goto refuse", static_cast<unsigned>(reason));
}

std::string refuse_rules(bool logs) {
  Chain refuse("refuse");
  if (logs) {
    // What opens nothing and has no data may belong to a connection that has ended.
    refuse.add("tcp flags & (syn | psh) == 0 reject with tcp reset");
    refuse.add(fmt::format(R"(iifname "{}" limit rate 20/second burst 50 packets log group {})",
                           kTapName, kRefusalGroup));
  }
  refuse.add("meta l4proto tcp reject with tcp reset");
  refuse.add("reject with icmpx type admin-prohibited");
  return refuse.text();
}

/// On any port, its first packets are known by their size, their first bit and their version.
void refuse_quic(Chain& chain) {
  chain.add("udp dport 443 " + refusing(Reason::quic));
  chain.add(
      "udp length >= 1208 @th,64,1 1 @th,72,32 { 1, 0x6b3343cf, 0x51300000-0x5130ffff, "
      "0xff000000-0xff0000ff } " +
      refusing(Reason::quic));
}

constexpr std::string_view kPastTheProxy =
    "meta l4proto tcp ct state established ct status & dnat == 0 ";

std::string divert_rules(const Policy& policy) {
  Chain divert("divert", "{ type nat hook prerouting priority -100; }");
  if (!policy.inspects()) return divert.text();
  const auto to_proxy = [&](const std::string& match) {
    divert.add(fmt::format("{} dnat ip to {}:{}", match, wire::kGateway, kEgressProxyPort));
    divert.add(fmt::format("{} dnat ip6 to [{}]:{}", match, wire::kGateway6, kEgressProxyPort));
  };
  divert.add(fmt::format("ip daddr {} return", wire::kNameServer));
  for (const std::uint16_t port : policy.intercepted.ports())
    to_proxy(fmt::format("tcp dport {}", port));
  if (!policy.inspects_all()) {
    if (policy.open || policy.allow.names.empty()) return divert.text();
    for (const Family family : kFamilies) divert.add_for(policy.allow.ranges, family, "return");
  }
  to_proxy("meta l4proto tcp");
  return divert.text();
}

void judge_family(Chain& judge, const Policy& policy, const Circumstances& link, Family family) {
  judge.add_if(leads_to(forbidden_ranges(), family), refusing(Reason::forbidden));
  RangesByPort denied = policy.deny.ranges;
  for (auto& [port, ranges] : denied) ranges = with_translations(std::move(ranges));
  judge.add_for(denied, family, refusing(Reason::denied));
  if (policy.has_hosts_proxy) {
    judge.add_if(leads_to({*Range::parse(kStandInNetwork)}, family),
                 policy.open ? "meta l4proto tcp goto admit" : "meta l4proto tcp goto by_name");
  }
  judge.add_if(
      leads_to(link.surroundings.guarded(), family),
      leads_to(link.surroundings.reachable, family, "!= ") + ' ' + refusing(Reason::guarded));
  judge.add_for(link.stale, family, std::string(kPastTheProxy) + refusing(Reason::stale));
}

/// Of the addresses that are open on all ports, or of those that have one.
std::string learned_rules(Chain& chain, const Learned& learned, Family family, bool with_port,
                          std::uint32_t mark) {
  std::vector<std::string> fresh;
  std::vector<std::string> all;
  for (const auto& [place, left] : learned) {
    const auto& [address, port] = place;
    if (address.v6 != family.v6 || (port != 0) != with_port) continue;
    all.push_back(address.address() + (with_port ? fmt::format(" . {}", port) : ""));
    if (left.count() > 0) fresh.push_back(fmt::format("{} timeout {}s", all.back(), left.count()));
  }
  std::string sets;
  const auto fill = [&](std::string_view set, const auto& elements, std::string_view state) {
    const std::string name = fmt::format("{}{}{}", set, with_port ? "_ports" : "", family.digit);
    if (with_port) {
      sets += fmt::format(
          "add set inet unclone {} {{ type ipv{}_addr . inet_service; size 8192; flags timeout; "
          "}}\n",
          name, family.digit);
    }
    sets += fmt::format("flush set inet unclone {}\n", name);
    if (!elements.empty())
      sets += fmt::format("add element inet unclone {} {{ {} }}\n", name, join(elements, ", "));
    const auto admit = [&](std::string_view before, std::string_view after) {
      chain.add(fmt::format("{}{}ct original {} daddr{} @{} ct mark set {} goto admit", state,
                            before, family.word, after, name, mark));
    };
    if (!with_port) return admit("", "");
    admit("meta l4proto tcp ", " . ct original proto-dst");
    admit("meta l4proto udp ", " . ct original proto-dst");
  };
  fill("learned", fresh, "");
  fill("kept", all, "ct state established ");
  return sets;
}

}  // namespace

std::string link_skeleton() {
  return fmt::format(kLinkSkeleton, fmt::arg("tap", kTapName), fmt::arg("veth", kInnerVethName),
                     fmt::arg("guests4", wire::kGuestNetwork),
                     fmt::arg("guests6", wire::kGuestNetwork6),
                     fmt::arg("gateway4", wire::kGateway), fmt::arg("gateway6", wire::kGateway6),
                     fmt::arg("most", kMostConnections), fmt::arg("name_server", wire::kNameServer),
                     fmt::arg("refuse", kRefuseChain));
}

std::string address_rules(const Policy& policy, const Circumstances& link) {
  const std::optional<WayOut>& way_out = link.way_out;
  Chain judge("by_address");
  Chain translate("postrouting");
  const bool refuses_quic =
      !policy.deny.names.empty() || !policy.intercepted.empty() || policy.has_hosts_proxy;
  if (refuses_quic) refuse_quic(judge);
  for (const Family family : kFamilies) {
    if (!way_out || !policy.needs_way_out() || (family.v6 && !way_out->v6)) {
      judge.add(fmt::format("meta nfproto ipv{} {}", family.digit, refusing(Reason::no_way_out)));
      continue;
    }
    judge_family(judge, policy, link, family);
    judge.add_for(policy.allow.ranges, family, "goto admit");

    // Random ports keep clones, and a veth's earlier owner, out of each other's connections.
    const auto as = [&](End end) {
      return fmt::format(R"(oifname "{}" snat {} to {} fully-random)", kInnerVethName, family.word,
                         way_out->address(end, family.v6).address());
    };
    translate.add_if(leads_to(link.surroundings.reachable, family), as(End::vouched));
    translate.add(as(End::link));
  }
  if (!policy.open && !policy.allow.names.empty()) {
    refuse_quic(judge);
    judge.add(std::string(kPastTheProxy) + refusing(Reason::stale));
  }
  judge.add(policy.open ? "goto admit" : "goto by_name");
  return judge.text() + translate.text() + divert_rules(policy) + refuse_rules(link.logs) +
         pace_rules(link.surroundings.rate);
}

std::string name_rules(const Learned& learned) {
  // A connection outlives its address's time by this mark, until the next such replacement.
  const std::uint32_t mark = static_cast<std::uint32_t>(random_number()) | 1U;
  std::string sets;
  Chain chain("by_name");
  chain.add(fmt::format("ct mark {} goto admit", mark));
  for (const Family family : kFamilies) {
    for (const bool with_port : {false, true})
      sets += learned_rules(chain, learned, family, with_port, mark);
  }
  chain.add(refusing(Reason::not_allowed));
  return sets + chain.text();
}

std::string stamp_rules(std::uint32_t stamp) {
  return fmt::format("flush set inet unclone stamp\nadd element inet unclone stamp {{ {} }}\n",
                     stamp);
}

std::string host_rules() {
  return fmt::format(kHostTable, fmt::arg("refuse", kRefuseChain),
                     fmt::arg("most", kMostConnections), fmt::arg("veths", kHostVethPrefix),
                     fmt::arg("vouched", static_cast<int>(End::vouched)));
}

}  // namespace unclone::net
