// What an egress means, and the addresses that no egress opens by itself.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/egress.h"
#include "net/range.h"

namespace unclone::net {

/// By port, where 0 stands for every port and protocol.
using RangesByPort = std::map<std::uint16_t, Ranges>;

struct Destinations {
  /// `list` has them in any form that `parse_destination` takes.
  static Result<Destinations> parse(const std::vector<std::string>& list);

  // A `name` is in lower case, without the last dot.
  /// Those on which it is listed, with 0 for all.
  std::set<std::uint16_t> ports_of(std::string_view name) const;
  /// With port 0, whether it is listed for all ports.
  bool has_name(std::string_view name, std::uint16_t port = 0) const;
  bool has_address(const Range& address, std::uint16_t port) const;
  /// `host` is a name or an address.
  bool has_host(std::string_view host, std::uint16_t port) const;
  std::set<std::uint16_t> ports() const;
  bool empty() const { return ranges.empty() && names.empty(); }
  bool operator==(const Destinations&) const = default;

  RangesByPort ranges;
  /// "example.com" or "*.example.com", each with a port.
  std::set<std::pair<std::string, std::uint16_t>> names;
};

struct Policy {
  bool open = false;
  Destinations allow;
  Destinations deny;
  /// The hosts that credentials are bound to. That opens nothing.
  Destinations intercepted;
  /// All TCP goes through the host's proxy, or the sandbox's own.
  bool has_hosts_proxy = false;
  bool has_own_proxy = false;

  static Result<Policy> of(const Egress& egress);

  bool needs_way_out() const { return open || !allow.empty(); }
  /// Whether every TCP connection must pass the egress proxy.
  bool inspects_all() const { return !deny.names.empty() || has_hosts_proxy || has_own_proxy; }
  /// Whether any must.
  bool inspects() const {
    return needs_way_out() &&
           (inspects_all() || !intercepted.empty() || (!open && !allow.names.empty()));
  }
  /// `names` is the one that was asked for, and then the aliases that it led to.
  bool resolves(std::span<const std::string> names) const;
  /// Whether what `earlier` let a guest learn is just what this would.
  bool keeps_names_of(const Policy& earlier) const;

  bool operator==(const Policy&) const = default;
};

/// Why a connection is refused. The rules leave the number on a packet, for the log.
enum class Reason : std::uint8_t {
  limit,
  no_way_out,
  forbidden,
  denied,
  guarded,
  not_allowed,
  quic,
  stale
};
/// It completes "... is refused: ".
std::string_view explain(Reason reason);

/// What the host and its operator add to every policy.
struct Surroundings {
  Ranges reachable;
  /// The host's own addresses, but for those that are closed anyway.
  Ranges own;
  /// Settings::rate.
  std::uint64_t rate = 0;

  /// Closed unless they are reachable: private and special ranges, and the host.
  Ranges guarded() const;
  /// Why no rule could open the address, if none could.
  std::optional<Reason> why_closed(const Range& address) const;
  /// Refuses an allowed range of which no address could be reached.
  Result<void> check(const Policy& policy) const;

  bool operator==(const Surroundings&) const = default;
};

/// Closed whatever the settings say.
const Ranges& forbidden_ranges();
const Ranges& private_ranges();

/// `ranges`, and the IPv6 ranges that NAT64 and 6to4 would turn into them.
Ranges with_translations(Ranges ranges);

}  // namespace unclone::net
