#include "api/v1/network.h"

#include <algorithm>

namespace unclone::api::v1 {

Result<std::vector<std::string>> read_destinations(const Fields& rules, std::string_view name) {
  std::vector<std::string> destinations;
  const Json* const list = rules.find(name);
  if (list == nullptr) return destinations;
  if (!list->is_array() || list->size() > net::kMostDestinations ||
      !std::ranges::all_of(*list, is_plain_text)) {
    return fail(Fault::invalid, "{} must be a list of up to {} CIDRs and domain names", name,
                net::kMostDestinations);
  }
  for (const Json& entry : *list) {
    destinations.push_back(TRY(about(name, net::parse_destination(entry.get<std::string>()))));
  }
  return destinations;
}

Result<net::Egress> read_egress(const Fields& rules) {
  if (rules.find("egress") == nullptr && rules.find("allow") == nullptr &&
      rules.find("deny") == nullptr) {
    return fail(Fault::invalid, "give egress, allow or deny");
  }
  // An empty allow list allows nothing: a caller whose list came out empty must not get everything.
  const net::Otherwise implied =
      rules.find("allow") != nullptr ? net::Otherwise::off : net::Otherwise::open;
  net::Egress egress;
  egress.open =
      TRY(rules.choice<net::Otherwise>("egress")).value_or(implied) == net::Otherwise::open;
  egress.allow = TRY(read_destinations(rules, "allow"));
  egress.deny = TRY(read_destinations(rules, "deny"));
  return egress;
}

Json egress_json(const net::Egress& egress) {
  return {{"egress", name_of(egress.open ? net::Otherwise::open : net::Otherwise::off)},
          {"allow", egress.allow},
          {"deny", egress.deny}};
}

}  // namespace unclone::api::v1
