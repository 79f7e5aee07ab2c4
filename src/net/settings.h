// What the operator decides about sandboxes' networks.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "net/proxy/upstream_proxy.h"

namespace unclone::net {

struct Settings {
  /// Whether egress is open where neither a template nor a caller says.
  bool open = true;
  /// The CIDRs among private ranges, and the host's own addresses, that sandboxes may reach.
  std::vector<std::string> reachable;
  /// The host's file that names the servers to which guests' questions go.
  Path resolv_conf = "/etc/resolv.conf";
  /// Bytes a second that each guest may send, and may receive. 0 for no limit.
  std::uint64_t rate = 0;
  /// Guests' TCP goes through it, unless that is for a reachable address.
  std::optional<UpstreamProxy> proxy;
  /// Authorities, beside the host's own, that may vouch for the hosts of credentials.
  Path authorities;
};

}  // namespace unclone::net
