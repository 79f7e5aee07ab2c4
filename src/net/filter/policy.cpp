#include "net/filter/policy.h"

#include <algorithm>

#include "http/headers.h"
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
  return Destinations::parse(list);
}

Range embedded(const Range& v4, Range carrier) {
  std::copy_n(v4.bytes.begin(), 4, carrier.bytes.begin() + (carrier.prefix / 8));
  carrier.prefix += v4.prefix;
  return carrier;
}

}  // namespace

Result<Destinations> Destinations::parse(const std::vector<std::string>& list) {
  Destinations parsed;
  for (const std::string& text : list) {
    const std::string canonical = TRY(parse_destination(text));
    const auto [place, port] = http::split_authority(canonical);
    if (const auto range = Range::parse(place)) {
      parsed.ranges[port].push_back(*range);
    } else {
      parsed.names.emplace(place, port);
    }
  }
  return parsed;
}

std::set<std::uint16_t> Destinations::ports_of(std::string_view name) const {
  std::set<std::uint16_t> found;
  const auto add = [&](const std::string& entry) {
    for (auto at = names.lower_bound({entry, 0}); at != names.end() && at->first == entry; ++at)
      found.insert(at->second);
  };
  add(std::string(name));
  for (auto dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1))
    add(fmt::format("*{}", name.substr(dot)));
  return found;
}

bool Destinations::has_name(std::string_view name, std::uint16_t port) const {
  const std::set<std::uint16_t> listed = ports_of(name);
  return listed.contains(0) || listed.contains(port);
}

bool Destinations::has_address(const Range& address, std::uint16_t port) const {
  return std::ranges::any_of(ranges, [&](const auto& some) {
    return (some.first == 0 || some.first == port) && covers(some.second, address);
  });
}

bool Destinations::has_host(std::string_view host, std::uint16_t port) const {
  const std::optional<Range> address = Range::parse(host);
  return address ? has_address(*address, port) : has_name(host, port);
}

std::set<std::uint16_t> Destinations::ports() const {
  std::set<std::uint16_t> all;
  for (const auto& [port, some] : ranges) all.insert(port);
  for (const auto& [name, port] : names) all.insert(port);
  return all;
}

Result<Policy> Policy::of(const Egress& egress) {
  Destinations allowed = TRY(parse_list(egress.allow, "allow"));
  Destinations denied = TRY(parse_list(egress.deny, "deny"));
  return Policy{egress.open, std::move(allowed), std::move(denied)};
}

bool Policy::resolves(std::span<const std::string> names) const {
  return (open || !allow.ports_of(names.front()).empty()) &&
         std::ranges::none_of(names, [&](const std::string& name) { return deny.has_name(name); });
}

bool Policy::keeps_names_of(const Policy& earlier) const {
  const auto all_in = [](const Destinations& some, const Destinations& list) {
    return std::ranges::all_of(
        some.names, [&](const auto& entry) { return list.has_name(entry.first, entry.second); });
  };
  const bool adds_ports = std::ranges::any_of(allow.names, [&](const auto& entry) {
    return entry.second != 0 && !earlier.allow.names.contains(entry);
  });
  return !earlier.open && !adds_ports && all_in(earlier.allow, allow) && all_in(deny, earlier.deny);
}

std::string_view explain(Reason reason) {
  switch (reason) {
    case Reason::no_way_out:
      return "egress is off, or the host does not route that kind of address";
    case Reason::forbidden:
      return "no sandbox may reach link-local, metadata or multicast addresses, or other sandboxes";
    case Reason::denied:
      return "it is in the deny list";
    case Reason::guarded:
      return "it is private or the host's own, and not in the setting 'reachable'";
    case Reason::not_allowed:
      return "it is not in the allow list";
    case Reason::quic:
      return "QUIC hides the server's name from the rules; clients fall back to TCP";
    case Reason::stale:
      return "the connection is older than the rule or credential for its host";
    case Reason::limit:
      break;
  }
  return "the sandbox has too many connections, or opens them too fast";
}

std::optional<Reason> Surroundings::why_closed(const Range& address) const {
  if (covers(forbidden_ranges(), address)) return Reason::forbidden;
  if (covers(guarded(), address) && !covers(reachable, address)) return Reason::guarded;
  return std::nullopt;
}

Ranges Surroundings::guarded() const {
  Ranges ranges = with_translations(own);
  ranges.insert(ranges.end(), private_ranges().begin(), private_ranges().end());
  return outermost(std::move(ranges));
}

Result<void> Surroundings::check(const Policy& policy) const {
  const Ranges closed = guarded();
  Ranges allowed;
  for (const auto& [port, ranges] : policy.allow.ranges)
    allowed.insert(allowed.end(), ranges.begin(), ranges.end());
  for (const Range& range : allowed) {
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
