#include "net/plumbing.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <atomic>

#include "base/random.h"
#include "net/name_space.h"
#include "net/routing.h"
#include "wire/network.h"

namespace unclone::net {
namespace {

constexpr unsigned kMostVeths = 8192;
constexpr std::string_view kHostVethMac = "02:75:6e:63:6c:02";
constexpr std::string_view kInnerVethMac = "02:75:6e:63:6c:03";
constexpr unsigned kGuestsTable = 100;

/// A new namespace inherits the host's IPv4 settings, so none that matters is left to its default.
Result<void> become_router(const Fd& name_space) {
  TRY(set_sysctl(name_space, "ipv4/ip_forward", "1"));
  for (const char* name : {"ipv4/conf/all/rp_filter", "ipv4/conf/default/rp_filter",
                           "ipv4/conf/all/accept_source_route", "ipv4/icmp_ratelimit"}) {
    TRY(set_sysctl(name_space, name, "0"));
  }
  if (!kernel_has_ipv6()) return {};
  TRY(set_sysctl(name_space, "ipv6/conf/all/forwarding", "1"));
  TRY(set_sysctl(name_space, "ipv6/conf/default/disable_ipv6", "0"));
  TRY(set_sysctl(name_space, "ipv6/conf/default/accept_dad", "0"));
  return set_sysctl(name_space, "ipv6/icmp/ratelimit", "0");
}

Result<Fd> open_tap(const Fd& name_space, std::string_view name = kTapName,
                    int flags = IFF_VNET_HDR) {
  Fd tap = TRY(open_inside(name_space, "/dev/net/tun", O_RDWR));
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = static_cast<short>(IFF_TAP | IFF_NO_PI | flags);
  if (::ioctl(tap.get(), TUNSETIFF, &request) != 0) return fail_errno("make a TAP");
  return tap;
}

/// Numbers go round, and none comes back with its last owner's connections counted against it.
Result<unsigned> claim_veth(const Routing& host, const Fd& name_space,
                            const IsRemembered& is_remembered) {
  static std::atomic<unsigned> next = static_cast<unsigned>(random_number());
  for (unsigned tries = 0; tries < kMostVeths; ++tries) {
    const WayOut way{next++ % kMostVeths};
    if (is_remembered(way)) continue;
    const auto made = host.add_veth({way.host_device(), std::string(kHostVethMac)},
                                    {kInnerVethName, std::string(kInnerVethMac)}, name_space);
    if (made) return way.number;
    if (made.error().fault != Fault::conflict) return Failure(made.error());
  }
  return fail(Fault::busy, "this host has {} sandboxes with a way out, which is the most",
              kMostVeths);
}

Result<void> choose_ipv6(const Fd& name_space, const std::string& device, bool wanted) {
  if (!kernel_has_ipv6()) return {};
  return set_sysctl(name_space, fmt::format("ipv6/conf/{}/disable_ipv6", device),
                    wanted ? "0" : "1");
}

struct VethEnd {
  const Routing* routing;
  int device;
};

unsigned transfer_prefix(bool v6) {
  return v6 ? 125 : 29;
}

Result<void> number_inner_end(const WayOut& way, bool v6, VethEnd inner) {
  const Range gateway = way.address(End::host, v6);
  TRY(inner.routing->add_address(inner.device, way.address(End::link, v6), transfer_prefix(v6)));
  TRY(inner.routing->add_neighbour(inner.device, gateway, kHostVethMac));
  TRY(inner.routing->add_default_route(inner.device, gateway));
  if (v6) return {};
  // The guests' range is also carriers' and VPNs', so a part of it may be reachable out there.
  return inner.routing->add_default_route(inner.device, gateway, kGuestsTable);
}

Result<void> number_veth(const WayOut& way, bool v6, VethEnd outer, VethEnd inner) {
  TRY(outer.routing->add_address(outer.device, way.address(End::host, v6), transfer_prefix(v6)));
  for (const End end : {End::link, End::vouched}) {
    TRY(outer.routing->add_neighbour(outer.device, way.address(end, v6), kInnerVethMac));
  }
  return number_inner_end(way, v6, inner);
}

Result<void> set_up_veth(const WayOut& way, const Fd& name_space, const Fd& host, VethEnd outer) {
  const Routing inside = TRY(Routing::in(name_space));
  const VethEnd inner{&inside, TRY(inside.index_of(kInnerVethName))};
  TRY(choose_ipv6(host, way.host_device(), way.v6));
  TRY(choose_ipv6(name_space, kInnerVethName, way.v6));
  for (const VethEnd end : {outer, inner}) TRY(end.routing->bring_up(end.device));
  for (const VethEnd end : {outer, inner}) TRY(end.routing->wait_until_running(end.device));
  if (way.v6) TRY(number_veth(way, true, outer, inner));
  return number_veth(way, false, outer, inner);
}

}  // namespace

std::string WayOut::host_device() const {
  return fmt::format("{}{}", kHostVethPrefix, number);
}

Range WayOut::address(End end, bool of_v6) const {
  Range range = *Range::parse(of_v6 ? kTransferNetwork6 : kTransferNetwork);
  const unsigned offset = (number * 8) + static_cast<unsigned>(end);
  range.bytes.at(range.size() - 2) = static_cast<std::uint8_t>(offset >> 8);
  range.bytes.at(range.size() - 1) = static_cast<std::uint8_t>(offset);
  range.prefix = of_v6 ? 128 : 32;
  return range;
}

Result<Fd> make_tap(const Fd& name_space) {
  TRY(become_router(name_space));
  Fd tap = TRY(open_tap(name_space));
  const Routing routing = TRY(Routing::in(name_space));
  const int device = TRY(routing.index_of(kTapName));
  TRY(routing.bring_up(TRY(routing.index_of("lo"))));
  TRY(routing.bring_up(device, wire::kGatewayMac));
  const unsigned prefix = Range::parse(wire::kGuestNetwork)->prefix;
  TRY(routing.add_address(device, *Range::parse(wire::kGateway), prefix));
  TRY(routing.add_address(device, *Range::parse(wire::kNameServer), prefix));
  TRY(routing.add_rule(kTapName, kGuestsTable));
  if (kernel_has_ipv6()) {
    TRY(routing.add_address(device, *Range::parse(wire::kGateway6),
                            Range::parse(wire::kGuestNetwork6)->prefix));
  }
  return tap;
}

Result<void> hand_over(Fd tap, uid_t user) {
  const Fd last = std::move(tap);
  if (::ioctl(last.get(), TUNSETOWNER, user) != 0 || ::ioctl(last.get(), TUNSETPERSIST, 1) != 0) {
    return fail_errno("give a TAP to user {}", user);
  }
  return {};
}

Result<DeadEnd> DeadEnd::make() {
  Fd name_space = TRY(make_name_space());
  Fd tap = TRY(open_tap(name_space));
  return DeadEnd{std::move(name_space), std::move(tap)};
}

Result<WayOut> make_way_out(const Fd& name_space, const Fd& host,
                            const IsRemembered& is_remembered) {
  const Routing outside = TRY(Routing::in(host));
  // Turning IPv6 forwarding on would make a host ignore its router's advertisements.
  const WayOut way{TRY(claim_veth(outside, name_space, is_remembered)),
                   sysctl_is_on(host, "ipv6/conf/all/forwarding")};
  const int device = TRY(outside.index_of(way.host_device()));
  const auto done = set_up_veth(way, name_space, host, {&outside, device});
  if (done) return way;
  best_effort(outside.remove(device));
  return Failure(done.error());
}

WayOut relayed_way_out() {
  return {0, kernel_has_ipv6()};
}

Result<Fd> make_relay_tap(const Fd& name_space) {
  Fd tap = TRY(open_tap(name_space, kInnerVethName, 0));
  const Routing inside = TRY(Routing::in(name_space));
  const VethEnd inner{&inside, TRY(inside.index_of(kInnerVethName))};
  TRY(inside.bring_up(inner.device, kInnerVethMac));
  const WayOut way = relayed_way_out();
  for (const bool v6 : {false, true}) {
    if (v6 && !way.v6) continue;
    TRY(number_inner_end(way, v6, inner));
    // The relay asks who has the address that it is to answer.
    TRY(inside.add_address(inner.device, way.address(End::vouched, v6), transfer_prefix(v6)));
  }
  return tap;
}

Result<std::optional<WayOut>> find_way_out(const Fd& name_space) {
  const Routing routing = TRY(Routing::in(name_space));
  const std::vector<Assigned> all = TRY(routing.addresses());
  if (std::ranges::none_of(all, [](const Assigned& one) {
        return one.label == kTapName && one.address.address() == wire::kNameServer;
      })) {
    return fail(Fault::invalid, "the network namespace is not a sandbox's");
  }
  const auto device = routing.index_of(kInnerVethName);
  if (!device && device.error().fault == Fault::not_found) return std::nullopt;
  if (!device) return Failure(device.error());

  const auto ours = std::ranges::find(all, kInnerVethName, &Assigned::label);
  if (ours == all.end()) {
    // Its maker died half way.
    TRY(routing.remove(*device));
    return std::nullopt;
  }
  WayOut way{((ours->address.bytes[2] * 256U) + ours->address.bytes[3]) / 8};
  way.v6 = std::ranges::count(all, way.address(End::link, true), &Assigned::address) != 0;
  return way;
}

}  // namespace unclone::net
