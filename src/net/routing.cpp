#include "net/routing.h"

#include <linux/fib_rules.h>
#include <net/if.h>
#include <netlink/netlink.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/veth.h>
#include <netlink/route/neighbour.h>
#include <netlink/route/route.h>
#include <netlink/route/rule.h>

#include <new>
#include <thread>

#include "base/deadline.h"
#include "net/name_space.h"

namespace unclone::net {
namespace {

template <class T>
using Held = std::unique_ptr<T, void (*)(T*)>;

template <class T>
Held<T> hold(T* object, void (*release)(T*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

Result<void> outcome(int status, std::string_view action) {
  if (status >= 0) return {};
  Fault fault = Fault::internal;
  if (status == -NLE_EXIST) fault = Fault::conflict;
  if (status == -NLE_NODEV || status == -NLE_OBJ_NOTFOUND) fault = Fault::not_found;
  return fail(fault, "cannot {}: {}", action, ::nl_geterror(status));
}

int family_of(const Range& range) {
  return range.v6 ? AF_INET6 : AF_INET;
}

Held<nl_addr> to_netlink(const Range& range) {
  auto address =
      hold(::nl_addr_build(family_of(range), range.bytes.data(), range.size()), ::nl_addr_put);
  ::nl_addr_set_prefixlen(address.get(), static_cast<int>(range.prefix));
  return address;
}

Held<nl_addr> to_netlink(std::string_view mac) {
  nl_addr* address = nullptr;
  ::nl_addr_parse(std::string(mac).c_str(), AF_LLC, &address);
  return hold(address, ::nl_addr_put);
}

void describe(rtnl_link* link, const Device& device) {
  ::rtnl_link_set_name(link, device.name.c_str());
  ::rtnl_link_set_addr(link, to_netlink(device.mac).get());
  // Otherwise it gets a pair of queues for each of the host's processors.
  ::rtnl_link_set_num_tx_queues(link, 1);
  ::rtnl_link_set_num_rx_queues(link, 1);
}

Result<Held<rtnl_link>> find_device(nl_sock* socket, int index, const char* name) {
  rtnl_link* link = nullptr;
  TRY(outcome(::rtnl_link_get_kernel(socket, index, name, &link), "find a network device"));
  return hold(link, ::rtnl_link_put);
}

}  // namespace

Result<Routing> Routing::in(const Fd& name_space) {
  constexpr std::string_view kPurpose = "open a routing socket";
  Fd opened = TRY(open_socket(name_space, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE, kPurpose));
  const sockaddr_nl any{.nl_family = AF_NETLINK};
  if (::bind(opened.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) != 0) {
    return fail_errno("{}", kPurpose);
  }
  Socket socket = hold(::nl_socket_alloc(), ::nl_socket_free);
  TRY(outcome(::nl_socket_set_fd(socket.get(), NETLINK_ROUTE, opened.get()), kPurpose));
  opened.release();
  return Routing(std::move(socket));
}

Result<int> Routing::index_of(const std::string& name) const {
  return ::rtnl_link_get_ifindex(TRY(find_device(socket_.get(), 0, name.c_str())).get());
}

Result<std::vector<Assigned>> Routing::addresses() const {
  nl_cache* filled = nullptr;
  TRY(outcome(::rtnl_addr_alloc_cache(socket_.get(), &filled), "list network addresses"));
  const auto cache = hold(filled, ::nl_cache_free);
  std::vector<Assigned> all;
  for (nl_object* at = ::nl_cache_get_first(filled); at != nullptr; at = ::nl_cache_get_next(at)) {
    auto* const entry = reinterpret_cast<rtnl_addr*>(at);
    const nl_addr* const local = ::rtnl_addr_get_local(entry);
    const std::size_t size = local != nullptr ? ::nl_addr_get_len(local) : 0;
    if (size != 4 && size != 16) continue;
    const char* const label = ::rtnl_addr_get_label(entry);
    all.push_back({Range::of({static_cast<std::uint8_t*>(::nl_addr_get_binary_addr(local)), size}),
                   label != nullptr ? label : ""});
  }
  return all;
}

Result<void> Routing::add_veth(const Device& here, const Device& peer,
                               const Fd& peers_name_space) const {
  const auto link = hold(::rtnl_link_veth_alloc(), ::rtnl_link_put);
  const auto other = hold(::rtnl_link_veth_get_peer(link.get()), ::rtnl_link_put);
  describe(link.get(), here);
  describe(other.get(), peer);
  ::rtnl_link_set_ns_fd(other.get(), peers_name_space.get());
  return outcome(::rtnl_link_add(socket_.get(), link.get(), NLM_F_CREATE | NLM_F_EXCL),
                 "make a veth pair");
}

Result<void> Routing::remove(int device) const {
  const auto link = hold(::rtnl_link_alloc(), ::rtnl_link_put);
  ::rtnl_link_set_ifindex(link.get(), device);
  return outcome(::rtnl_link_delete(socket_.get(), link.get()), "remove a network device");
}

Result<void> Routing::bring_up(int device, std::string_view mac) const {
  const auto link = hold(::rtnl_link_alloc(), ::rtnl_link_put);
  const auto change = hold(::rtnl_link_alloc(), ::rtnl_link_put);
  ::rtnl_link_set_ifindex(link.get(), device);
  ::rtnl_link_set_flags(change.get(), IFF_UP);
  if (!mac.empty()) ::rtnl_link_set_addr(change.get(), to_netlink(mac).get());
  return outcome(::rtnl_link_change(socket_.get(), link.get(), change.get(), 0),
                 "bring a network device up");
}

Result<void> Routing::wait_until_running(int device) const {
  for (const Deadline deadline = 10s; !deadline.passed(); std::this_thread::sleep_for(200us)) {
    const auto link = TRY(find_device(socket_.get(), device, nullptr));
    if ((::rtnl_link_get_flags(link.get()) & IFF_RUNNING) != 0) return {};
  }
  return fail(Fault::timeout, "timed out waiting for a veth pair's carrier");
}

Result<void> Routing::add_address(int device, const Range& address, unsigned prefix) const {
  const auto entry = hold(::rtnl_addr_alloc(), ::rtnl_addr_put);
  ::rtnl_addr_set_ifindex(entry.get(), device);
  ::rtnl_addr_set_local(entry.get(), to_netlink(address).get());
  ::rtnl_addr_set_prefixlen(entry.get(), static_cast<int>(prefix));
  if (address.v6) ::rtnl_addr_set_flags(entry.get(), IFA_F_NODAD);
  return outcome(::rtnl_addr_add(socket_.get(), entry.get(), 0),
                 "add the address " + address.address());
}

Result<void> Routing::add_neighbour(int device, const Range& address, std::string_view mac) const {
  const auto entry = hold(::rtnl_neigh_alloc(), ::rtnl_neigh_put);
  ::rtnl_neigh_set_ifindex(entry.get(), device);
  ::rtnl_neigh_set_dst(entry.get(), to_netlink(address).get());
  ::rtnl_neigh_set_lladdr(entry.get(), to_netlink(mac).get());
  ::rtnl_neigh_set_state(entry.get(), NUD_PERMANENT);
  return outcome(::rtnl_neigh_add(socket_.get(), entry.get(), NLM_F_CREATE | NLM_F_REPLACE),
                 "add the neighbour " + address.address());
}

Result<void> Routing::add_default_route(int device, const Range& gateway, unsigned table) const {
  const auto route = hold(::rtnl_route_alloc(), ::rtnl_route_put);
  ::rtnl_route_set_dst(route.get(), to_netlink(gateway.widened(0)).get());
  ::rtnl_route_set_table(route.get(), table);
  auto hop = hold(::rtnl_route_nh_alloc(), ::rtnl_route_nh_free);
  ::rtnl_route_nh_set_ifindex(hop.get(), device);
  ::rtnl_route_nh_set_gateway(hop.get(), to_netlink(gateway).get());
  ::rtnl_route_add_nexthop(route.get(), hop.release());
  return outcome(::rtnl_route_add(socket_.get(), route.get(), 0), "add a default route");
}

Result<void> Routing::add_rule(const std::string& arrives_on, unsigned table) const {
  const auto rule = hold(::rtnl_rule_alloc(), ::rtnl_rule_put);
  ::rtnl_rule_set_family(rule.get(), AF_INET);
  ::rtnl_rule_set_iif(rule.get(), arrives_on.c_str());
  ::rtnl_rule_set_table(rule.get(), table);
  ::rtnl_rule_set_action(rule.get(), FR_ACT_TO_TBL);
  return outcome(::rtnl_rule_add(socket_.get(), rule.get(), 0), "add a routing rule");
}

}  // namespace unclone::net
