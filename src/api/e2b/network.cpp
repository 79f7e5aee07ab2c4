#include "api/e2b/network.h"

#include "api/e2b/routes.h"
#include "api/v1/network.h"
#include "net/range.h"

namespace unclone::api::e2b {
namespace {

/// To E2B this is everything, so here it takes in IPv6 too.
constexpr std::string_view kAllTraffic = "0.0.0.0/0";

/// Empty if one is a name.
std::optional<net::Ranges> as_ranges(std::span<const std::string> destinations) {
  net::Ranges ranges;
  for (const std::string& destination : destinations) {
    const std::optional<net::Range> range = net::Range::parse(destination);
    if (!range) return std::nullopt;
    ranges.push_back(*range);
  }
  return net::outermost(std::move(ranges));
}

/// Cuts ranges in halves until each is clear of the holes, or inside one.
Result<std::vector<std::string>> without_holes(net::Ranges open, const net::Ranges& holes) {
  std::vector<std::string> rest;
  std::ranges::reverse(open);
  while (!open.empty()) {
    net::Range range = open.back();
    open.pop_back();
    if (net::covers(holes, range)) continue;
    if (std::ranges::any_of(holes, [&](const net::Range& hole) { return range.contains(hole); })) {
      const unsigned bit = range.prefix++;
      net::Range upper = range;
      upper.bytes.at(bit / 8) |= static_cast<std::uint8_t>(0x80U >> (bit % 8));
      open.insert(open.end(), {upper, range});
    } else if (rest.size() < net::kMostDestinations) {
      rest.push_back(range.is_address() ? range.address() : range.cidr());
    } else {
      return fail(Fault::invalid, "what allowOut leaves of denyOut is more than {} ranges",
                  net::kMostDestinations);
    }
  }
  return rest;
}

}  // namespace

Result<std::optional<net::Egress>> read_rules(const v1::Fields& network,
                                              std::optional<bool> internet, bool host_is_open) {
  if (network.find("dnsServers") != nullptr) return unsupported("the option dnsServers");
  std::vector<std::string> allow = TRY(v1::read_destinations(network, "allowOut"));
  const std::vector<std::string> deny = TRY(v1::read_destinations(network, "denyOut"));
  if (!internet && allow.empty() && deny.empty()) return std::nullopt;

  const std::optional<net::Ranges> denied = as_ranges(deny);
  if (!denied) return fail(Fault::invalid, "denyOut takes addresses and CIDRs, and no names");
  if (std::ranges::count(allow, kAllTraffic) > 0) return net::Egress{true};
  if (!internet.value_or(host_is_open) || std::ranges::count(deny, kAllTraffic) > 0)
    return net::Egress{false, std::move(allow)};
  const std::optional<net::Ranges> allowed = as_ranges(allow);
  if (!allowed) return fail(Fault::invalid, "a name in allowOut needs {} in denyOut", kAllTraffic);
  std::vector<std::string> rest = TRY(without_holes(*denied, *allowed));
  return net::Egress{true, std::move(allow), std::move(rest)};
}

Json rules_json(const net::Egress& egress) {
  Json json = {{"allowOut", egress.allow}, {"denyOut", egress.deny}};
  if (!egress.open) json["denyOut"].push_back(kAllTraffic);
  return json;
}

}  // namespace unclone::api::e2b
