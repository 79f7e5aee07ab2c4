#include "net/filter/policy.h"

#include <algorithm>

#include "net/plumbing.h"
#include "wire/network.h"

namespace unclone::net {
namespace {

Ranges fixed_ranges(std::initializer_list<std::string_view> texts) {
  Ranges ranges;
  for (const std::string_view text : texts) ranges.push_back(*Range::parse(text));
  return with_translations(std::move(ranges));
}

Result<Destinations> parse_list(const std::vector<std::string>& list, std::string_view which) {
  if (list.size() > kMostDestinations) {
    return fail(Fault::invalid, "the {} list has {} destinations, and the most is {}", which,
                list.size(), kMostDestinations);
  }
  Destinations parsed;
  for (const std::string& text : list) {
    std::string canonical = TRY(parse_destination(text));
    if (const auto range = Range::parse(canonical)) {
      parsed.ranges.push_back(*range);
    } else {
      parsed.names.push_back(std::move(canonical));
    }
  }
  std::ranges::sort(parsed.names);
  return parsed;
}

Range embedded(const Range& v4, Range carrier) {
  std::copy_n(v4.bytes.begin(), 4, carrier.bytes.begin() + (carrier.prefix / 8));
  carrier.prefix += v4.prefix;
  return carrier;
}

}  // namespace

bool Destinations::has_name(std::string_view name) const {
  if (std::ranges::binary_search(names, name)) return true;
  for (auto dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
    if (std::ranges::binary_search(names, fmt::format("*{}", name.substr(dot)))) return true;
  }
  return false;
}

Result<Policy> Policy::of(const Egress& egress) {
  Destinations allowed = TRY(parse_list(egress.allow, "allow"));
  Destinations denied = TRY(parse_list(egress.deny, "deny"));
  return Policy{egress.open, std::move(allowed), std::move(denied)};
}

bool Policy::resolves(std::span<const std::string> names) const {
  return (open || allow.has_name(names.front())) &&
         std::ranges::none_of(names, [&](const std::string& name) { return deny.has_name(name); });
}

bool Policy::keeps_names_of(const Policy& earlier) const {
  const auto all_in = [](const Destinations& some, const Destinations& list) {
    return std::ranges::all_of(some.names, [&](const auto& name) { return list.has_name(name); });
  };
  return !earlier.open && all_in(earlier.allow, allow) && all_in(deny, earlier.deny);
}

Ranges Surroundings::guarded() const {
  Ranges ranges = with_translations(own);
  ranges.insert(ranges.end(), private_ranges().begin(), private_ranges().end());
  return outermost(std::move(ranges));
}

Result<void> Surroundings::check(const Policy& policy) const {
  const Ranges closed = guarded();
  for (const Range& range : policy.allow.ranges) {
    if (covers(forbidden_ranges(), range)) {
      return fail(Fault::invalid,
                  "cannot allow {}: no sandbox may reach link-local, metadata, loopback or "
                  "multicast addresses, or other sandboxes, even with the setting 'reachable'",
                  range.cidr());
    }
    const auto overlaps = [&](const Range& one) {
      return one.contains(range) || range.contains(one);
    };
    if (covers(closed, range) && std::ranges::none_of(reachable, overlaps)) {
      return fail(Fault::invalid,
                  "cannot allow {}: it is private or the host's own, and the operator has not "
                  "listed it in the setting 'reachable'",
                  range.cidr());
    }
  }
  return {};
}

const Ranges& forbidden_ranges() {
  static const Ranges ranges = fixed_ranges({
      // Link-local.
      "169.254.0.0/16",
      "fe80::/10",
      // Clouds' metadata services that are not link-local.
      "100.100.100.200",
      "168.63.129.16",
      "192.0.0.192",
      "fd00:ec2::/32",
      "fd20:ce::254",
      // This host, and IPv4 in IPv6's clothes, which has no business on a wire.
      "0.0.0.0/8",
      "127.0.0.0/8",
      "::/96",
      "::ffff:0:0/96",
      "::ffff:0:0:0/96",
      // Multicast and broadcast.
      "224.0.0.0/4",
      "255.255.255.255",
      "ff00::/8",
      // Sandboxes. A guest's IPv4 address exists only on its own link.
      kTransferNetwork,
      kTransferNetwork6,
      wire::kGateway,
      wire::kNameServer,
      wire::kGuestNetwork6,
  });
  return ranges;
}

const Ranges& private_ranges() {
  static const Ranges ranges = fixed_ranges({
      "10.0.0.0/8",
      "172.16.0.0/12",
      "192.168.0.0/16",
      "100.64.0.0/10",
      "fc00::/7",
      "fec0::/10",
      // Protocols' own, tests', relays' and reserved ones.
      "192.0.0.0/24",
      "192.0.2.0/24",
      "192.88.99.0/24",
      "198.18.0.0/15",
      "240.0.0.0/4",
      // Local NAT64, discard, Teredo, benchmarks and segment routing.
      "64:ff9b:1::/48",
      "100::/64",
      "2001::/32",
      "2001:2::/48",
      "5f00::/16",
  });
  return ranges;
}

Ranges with_translations(Ranges ranges) {
  static const Range nat64 = *Range::parse("64:ff9b::/96");
  static const Range six_to_four = *Range::parse("2002::/16");
  for (const Range& range : Ranges(ranges)) {
    if (range.v6) continue;
    ranges.push_back(embedded(range, nat64));
    ranges.push_back(embedded(range, six_to_four));
  }
  return outermost(std::move(ranges));
}

}  // namespace unclone::net
