#include "renew/sockets.h"

#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <map>

#include "renew/netlink.h"

namespace unclone::renew {
namespace {

std::string address_in(std::string_view field, int family) {
  constexpr std::string_view kMapped("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  if (family == AF_INET) return std::string(field.substr(0, 4));
  return std::string(field.starts_with(kMapped) ? field.substr(kMapped.size()) : field);
}

Result<bool> is_behind_device(const Netlink& routes, std::string_view address) {
  const rtmsg wanted{static_cast<std::uint8_t>(address.size() == 4 ? AF_INET : AF_INET6),
                     static_cast<std::uint8_t>(8 * address.size())};
  const std::vector<std::string> found =
      TRY(routes.ask(make_request(RTM_GETROUTE, 0, bytes_of(wanted), {{RTA_DST, address}})));
  // A peer that has lost its route is not in this guest either.
  if (found.empty()) return true;
  const std::string_view route = found.front();
  return read_as<rtmsg>(route).rtm_type != RTN_LOCAL &&
         read_as<int>(read_attributes(route.substr(sizeof wanted))[RTA_OIF]) == kNetworkDevice;
}

}  // namespace

Result<std::vector<Socket>> list_sockets() {
  constexpr std::uint32_t kStates = ~(1U << TCP_TIME_WAIT);
  const Netlink sockets = TRY(Netlink::open(NETLINK_SOCK_DIAG));
  const Netlink routes = TRY(Netlink::open(NETLINK_ROUTE));
  std::vector<Socket> all;
  std::map<std::string, bool> is_outside;
  for (inet_diag_req_v2 name : {inet_diag_req_v2{AF_INET, IPPROTO_TCP, 0, 0, kStates},
                                inet_diag_req_v2{AF_INET6, IPPROTO_TCP, 0, 0, kStates},
                                inet_diag_req_v2{AF_INET, IPPROTO_UDP, 0, 0, kStates},
                                inet_diag_req_v2{AF_INET6, IPPROTO_UDP, 0, 0, kStates}}) {
    for (const std::string& entry :
         TRY(sockets.ask(make_request(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, bytes_of(name))))) {
      name.id = read_as<inet_diag_msg>(entry).id;
      const std::string peer = address_in(bytes_of(name.id.idiag_dst), name.sdiag_family);
      const bool has_peer = name.id.idiag_dport != 0;
      if (has_peer && !is_outside.contains(peer))
        is_outside.emplace(peer, TRY(is_behind_device(routes, peer)));
      const bool leads_out = has_peer && is_outside[peer];
      all.push_back({name, address_in(bytes_of(name.id.idiag_src), name.sdiag_family), leads_out});
    }
  }
  return all;
}

}  // namespace unclone::renew
