// The API under /v1, as openapi.json describes it.
#pragma once

#include "api/v1/call.h"

namespace unclone::api::v1 {

struct Match {
  const Route* route = nullptr;
  std::vector<std::string> slots;
};

/// `path` is without the API's prefix. Empty if no route has it.
Result<std::optional<Match>> match_route(std::span<const Route> routes, std::string_view method,
                                         std::span<const std::string> path);
/// Checks the caller and the shape of the request, and handles it.
Result<Response> follow_route(Match match, const Context& context, const http::Request& request);
/// With the route's pattern and not the path, in which a client may have put anything.
void log_request(const Log& log, std::string_view prefix, const Result<Match>& match,
                 unsigned status, Clock::duration took);

std::span<const Route> all_routes();
/// `context` must outlive it.
http::Application make_application(const Context& context);

}  // namespace unclone::api::v1
