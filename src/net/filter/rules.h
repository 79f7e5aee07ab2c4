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

/// Replaces the chains that decide by address, and the one that limits the rate.
std::string address_rules(const Policy& policy, const Surroundings& surroundings,
                          const std::optional<WayOut>& way_out);

/// Replaces what was learned from DNS. An address with no time left admits no new connection, but
/// keeps those that it has.
std::string name_rules(const std::map<Range, std::chrono::seconds>& learned);

/// Records which policy the learned addresses belong to, for a later process.
std::string stamp_rules(std::uint32_t stamp);

/// Replaces the host's table, which is the same for every link and every home.
std::string host_rules();

}  // namespace unclone::net
