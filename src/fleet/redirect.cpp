#include "fleet/redirect.h"

namespace unclone::fleet {
namespace {

constexpr unsigned kMisdirected = 421;

}  // namespace

http::Response redirect_to(const Node& node) {
  return {kMisdirected, {}, std::to_string(node.fence)};
}

std::optional<std::int64_t> redirect_target(const http::Response& response) {
  if (response.status != kMisdirected) return std::nullopt;
  return parse_number<std::int64_t>(response.body);
}

bool may_place(const LocalNode& self, const http::Request& request) {
  // The node that sent it has chosen, but may not have known of a drain.
  return !request.from_node || (self.node_role.draining && request.hops < kMostHops);
}

}  // namespace unclone::fleet
