#include "net/filter/rules.h"

#include "base/random.h"
#include "base/text/text.h"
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
// Packets are judged before routing, so that one without a route is refused like any other.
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
    type filter hook prerouting priority 0; policy drop;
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

/// Replaces one chain of a link.
class Chain {
 public:
  explicit Chain(std::string_view name)
      : name_(name), text_(fmt::format("flush chain inet unclone {}\n", name)) {}

  void add(std::string_view rule) {
    text_ += fmt::format("add rule inet unclone {} {}\n", name_, rule);
  }
  void add_if(const std::string& match, std::string_view rest) {
    if (!match.empty()) add(fmt::format("{} {}", match, rest));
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
  Chain pace("pace");
  for (const char* from : {kTapName, kInnerVethName}) {
    if (rate == 0) break;
    pace.add(fmt::format(R"(iifname "{}" limit rate over {} bytes/second burst {} bytes drop)",
                         from, std::min(rate, kHighestRate), kLargestPacket));
  }
  return "add chain inet unclone pace { type filter hook forward priority 10; }\n" + pace.text();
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

std::string address_rules(const Policy& policy, const Surroundings& surroundings,
                          const std::optional<WayOut>& way_out) {
  Chain judge("by_address");
  Chain translate("postrouting");
  for (const Family family : kFamilies) {
    if (!way_out || !policy.needs_way_out() || (family.v6 && !way_out->v6)) {
      judge.add(fmt::format("meta nfproto ipv{} goto refuse", family.digit));
      continue;
    }
    judge.add_if(leads_to(forbidden_ranges(), family), "goto refuse");
    judge.add_if(leads_to(with_translations(policy.deny.ranges), family), "goto refuse");
    judge.add_if(leads_to(surroundings.guarded(), family),
                 leads_to(surroundings.reachable, family, "!= ") + " goto refuse");
    judge.add_if(leads_to(policy.allow.ranges, family), "goto admit");

    // Random ports keep clones, and a veth's earlier owner, out of each other's connections.
    const auto as = [&](End end) {
      return fmt::format(R"(oifname "{}" snat {} to {} fully-random)", kInnerVethName, family.word,
                         way_out->address(end, family.v6).address());
    };
    translate.add_if(leads_to(surroundings.reachable, family), as(End::vouched));
    translate.add(as(End::link));
  }
  judge.add(policy.open ? "goto admit" : "goto by_name");
  return judge.text() + translate.text() + pace_rules(surroundings.rate);
}

std::string name_rules(const std::map<Range, std::chrono::seconds>& learned) {
  // A connection outlives its address's time by this mark, until the next such replacement.
  const std::uint32_t mark = static_cast<std::uint32_t>(random_number()) | 1U;
  std::string sets;
  Chain chain("by_name");
  chain.add(fmt::format("ct mark {} goto admit", mark));
  for (const Family family : kFamilies) {
    std::vector<std::string> fresh;
    std::vector<std::string> all;
    for (const auto& [address, left] : learned) {
      if (address.v6 != family.v6) continue;
      all.push_back(address.address());
      if (left.count() > 0)
        fresh.push_back(fmt::format("{} timeout {}s", all.back(), left.count()));
    }
    const auto fill = [&](std::string_view set, const auto& elements, std::string_view state) {
      const std::string name = fmt::format("{}{}", set, family.digit);
      sets += fmt::format("flush set inet unclone {}\n", name);
      if (!elements.empty()) {
        sets += fmt::format("add element inet unclone {} {{ {} }}\n", name, join(elements, ", "));
      }
      chain.add(fmt::format("{}ct original {} daddr @{} ct mark set {} goto admit", state,
                            family.word, name, mark));
    };
    fill("learned", fresh, "");
    fill("kept", all, "ct state established ");
  }
  chain.add("goto refuse");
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
