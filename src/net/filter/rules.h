// The rule sets, as text for nftables. Only constants, numbers and parsed ranges go into them.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "net/filter/policy.h"
#include "net/plumbing.h"

namespace unclone::net {

/// A link's sets and fixed chains. Nothing passes until the set `passing` names protocols.
std::string link_skeleton();

/// What is known of a link beside its policy.
struct Circumstances {
  Surroundings surroundings;
  std::optional<WayOut> way_out;
  /// TCP connections to these are cut unless they pass the egress proxy.
  RangesByPort stale;
  /// Refused packets go to the log, with their Reason as their mark.
  bool logs = false;
};

/// Replaces the chains that decide by address, divert to the egress proxy, and limit the rate.
std::string address_rules(const Policy& policy, const Circumstances& link);

/// An address, with a port or 0 for all, and how much longer it is open.
using Learned = std::map<std::pair<Range, std::uint16_t>, std::chrono::seconds>;

/// Replaces what was learned from DNS. An address with no time left admits no new connection, but
/// keeps those that it has.
std::string name_rules(const Learned& learned);

/// Records which policy the learned addresses belong to, for a later process.
std::string stamp_rules(std::uint32_t stamp);

/// Replaces the host's table, which is the same for every link and every home.
std::string host_rules();

}  // namespace unclone::net
