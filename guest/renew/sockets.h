// The guest's TCP and UDP sockets, and which of them lead to another machine.
#pragma once

#include <linux/inet_diag.h>

#include <string>
#include <vector>

#include "renew/census.h"
#include "renew/netlink.h"

namespace unclone::renew {

/// The index of the guest's network device, whatever it has been renamed to: loopback is the first.
inline constexpr int kNetworkDevice = 2;

struct Socket {
  /// Names it to the kernel.
  inet_diag_req_v2 name;
  /// 4 bytes for IPv4, also on an IPv6 socket, and otherwise 16.
  std::string local_address;
  /// Its peer is behind the network device.
  bool leads_out = false;
};

/// Those in the agent's own network namespace.
Result<std::vector<Socket>> list_sockets();

/// The sockets of one network namespace that lead to another machine.
struct Outbound {
  /// For requests about them.
  Netlink sockets;
  std::vector<inet_diag_req_v2> names;
};

/// In the agent's namespace, and in those of the processes, such as containers.
Result<std::vector<Outbound>> list_outbound(const Census& census);

}  // namespace unclone::renew
