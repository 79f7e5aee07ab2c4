// What an egress means, and the addresses that no egress opens by itself.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/egress.h"
#include "net/range.h"

namespace unclone::net {

struct Destinations {
  Ranges ranges;
  /// Sorted; "example.com" or "*.example.com".
  std::vector<std::string> names;

  /// `name` is in lower case, without the last dot.
  bool has_name(std::string_view name) const;
  bool operator==(const Destinations&) const = default;
};

struct Policy {
  bool open = false;
  Destinations allow;
  Destinations deny;

  static Result<Policy> of(const Egress& egress);

  bool needs_way_out() const { return open || !allow.ranges.empty() || !allow.names.empty(); }
  /// `names` is the one that was asked for, and then the aliases that it led to.
  bool resolves(std::span<const std::string> names) const;
  /// Whether every name that `earlier` let a guest learn is still allowed.
  bool keeps_names_of(const Policy& earlier) const;

  bool operator==(const Policy&) const = default;
};

/// What the host and its operator add to every policy.
struct Surroundings {
  Ranges reachable;
  /// The host's own addresses, but for those that are closed anyway.
  Ranges own;
  /// Settings::rate.
  std::uint64_t rate = 0;

  /// Closed unless they are reachable: private and special ranges, and the host.
  Ranges guarded() const;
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
