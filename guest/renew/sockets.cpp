#include "renew/sockets.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>

#include <map>
#include <set>

namespace unclone::renew {
namespace {

std::string address_in(std::string_view field, int family) {
  constexpr std::string_view kMapped("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  if (family == AF_INET) return std::string(field.substr(0, 4));
  return std::string(field.starts_with(kMapped) ? field.substr(kMapped.size()) : field);
}

/// Empty if there is none.
Result<std::string> find_route(const Netlink& routes, std::string_view address) {
  const rtmsg wanted{static_cast<std::uint8_t>(address.size() == 4 ? AF_INET : AF_INET6),
                     static_cast<std::uint8_t>(8 * address.size())};
  const std::vector<std::string> found =
      TRY(routes.ask(make_request(RTM_GETROUTE, 0, bytes_of(wanted), {{RTA_DST, address}})));
  return found.empty() ? std::string() : found.front();
}

/// A netlink socket stays in the namespace in which it was opened.
struct NetworkNamespace {
  static Result<NetworkNamespace> open_current() {
    return NetworkNamespace{TRY(Netlink::open(NETLINK_SOCK_DIAG)),
                            TRY(Netlink::open(NETLINK_ROUTE))};
  }

  Netlink sockets;
  Netlink routes;
};

/// The agent's own comes first.
Result<std::vector<NetworkNamespace>> open_namespaces(const Census& census) {
  constexpr const char* kOwn = "/proc/thread-self/ns/net";
  std::vector all = {TRY(NetworkNamespace::open_current())};
  std::error_code gone;
  std::set<Path> seen = {std::filesystem::read_symlink(kOwn, gone)};
  for (const UserProcess& process : census) {
    const Path link = fmt::format("/proc/{}/ns/net", process.live_thread);
    if (!seen.insert(std::filesystem::read_symlink(link, gone)).second) continue;
    const Fd own = TRY(Fd::open(kOwn, O_RDONLY));
    // A frozen process can still be killed.
    const Result<Fd> other = Fd::open(link, O_RDONLY);
    if (!other) continue;
    if (::setns(other->get(), CLONE_NEWNET) != 0) return fail_errno("enter a network namespace");
    Result<NetworkNamespace> opened = NetworkNamespace::open_current();
    if (::setns(own.get(), CLONE_NEWNET) != 0) return fail_errno("leave a network namespace");
    all.push_back(TRY(std::move(opened)));
  }
  return all;
}

/// Tells the addresses of other machines from those within the guest.
class Peers {
 public:
  explicit Peers(std::span<const NetworkNamespace> namespaces) : namespaces_(namespaces) {}

  Result<bool> is_outside(const std::string& address) {
    if (!known_.contains(address)) known_.emplace(address, TRY(look_up(address)));
    return known_[address];
  }

 private:
  Result<bool> look_up(std::string_view address) const {
    const std::string route = TRY(find_route(namespaces_.front().routes, address));
    // A peer that has lost its route is not in this guest either.
    if (!route.empty() &&
        (read_as<rtmsg>(route).rtm_type == RTN_LOCAL ||
         read_as<int>(read_attributes(std::string_view(route).substr(sizeof(rtmsg)))[RTA_OIF]) !=
             kNetworkDevice)) {
      return false;
    }
    // The agent has no route to a network among containers that run without root.
    for (const NetworkNamespace& other : namespaces_.subspan(1)) {
      if (read_as<rtmsg>(TRY(find_route(other.routes, address))).rtm_type == RTN_LOCAL)
        return false;
    }
    return true;
  }

  std::span<const NetworkNamespace> namespaces_;
  std::map<std::string, bool> known_;
};

Result<std::vector<Socket>> list_sockets_in(const NetworkNamespace& place, Peers& peers) {
  constexpr std::uint32_t kStates = ~(1U << TCP_TIME_WAIT);
  std::vector<Socket> all;
  for (inet_diag_req_v2 name : {inet_diag_req_v2{AF_INET, IPPROTO_TCP, 0, 0, kStates},
                                inet_diag_req_v2{AF_INET6, IPPROTO_TCP, 0, 0, kStates},
                                inet_diag_req_v2{AF_INET, IPPROTO_UDP, 0, 0, kStates},
                                inet_diag_req_v2{AF_INET6, IPPROTO_UDP, 0, 0, kStates}}) {
    for (const std::string& entry :
         TRY(place.sockets.ask(make_request(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, bytes_of(name))))) {
      name.id = read_as<inet_diag_msg>(entry).id;
      const std::string peer = address_in(bytes_of(name.id.idiag_dst), name.sdiag_family);
      const bool leads_out = name.id.idiag_dport != 0 && TRY(peers.is_outside(peer));
      all.push_back({name, address_in(bytes_of(name.id.idiag_src), name.sdiag_family), leads_out});
    }
  }
  return all;
}

}  // namespace

Result<std::vector<Socket>> list_sockets() {
  const std::vector own = {TRY(NetworkNamespace::open_current())};
  Peers peers(own);
  return list_sockets_in(own.front(), peers);
}

Result<std::vector<Outbound>> list_outbound(const Census& census) {
  const std::vector<NetworkNamespace> namespaces = TRY(open_namespaces(census));
  Peers peers(namespaces);
  std::vector<Outbound> all;
  for (const NetworkNamespace& place : namespaces) {
    Outbound outbound{place.sockets};
    for (const Socket& socket : TRY(list_sockets_in(place, peers))) {
      if (socket.leads_out) outbound.names.push_back(socket.name);
    }
    if (!outbound.names.empty()) all.push_back(std::move(outbound));
  }
  return all;
}

}  // namespace unclone::renew
