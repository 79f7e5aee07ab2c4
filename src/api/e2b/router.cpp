#include "api/e2b/router.h"

#include <array>

#include "api/e2b/routes.h"
#include "api/v1/router.h"
#include "http/errors.h"

namespace unclone::api::e2b {
namespace {

/// The first segment of E2B's paths, after any version, and what to say of those that have no
/// route.
struct Area {
  std::string_view name;
  std::string_view refusal;
};

constexpr std::string_view kNoAccounts =
    "E2B's teams, accounts or billing; 'unclone key' makes keys for tenants";
constexpr std::string_view kNoSuchCall = "this call of E2B's API";
constexpr std::array kAreas = {
    Area{"sandboxes", kNoSuchCall},
    Area{"snapshots", kNoSuchCall},
    Area{"unstable", kNoSuchCall},
    Area{"templates", kNoSuchCall},
    Area{"default-templates", kNoSuchCall},
    Area{"volumes", kNoSuchCall},
    Area{"volumecontent", kNoSuchCall},
    Area{"secrets", kNoSuchCall},
    Area{"events", "E2B's events and webhooks; use 'unclone events'"},
    Area{"teams", kNoAccounts},
    Area{"api-keys", kNoAccounts},
    Area{"access-tokens", kNoAccounts},
};

/// Null for a request that is not for this API.
const Area* area_of(const proxy::Proxy& proxy, const http::Request& request) {
  const std::vector<std::string>& path = request.path;
  if (path.empty() || proxy.route(request)) return nullptr;
  const bool versioned = path.size() > 1 && (path[0] == "v2" || path[0] == "v3");
  const auto* const found = std::ranges::find(kAreas, path[versioned ? 1 : 0], &Area::name);
  return found == kAreas.end() ? nullptr : found;
}

Result<v1::Match> find_control_route(const Area& area, const http::Request& request) {
  static const auto kRoutes =
      v1::joined<Route>({kListingRoutes, kLifecycleRoutes, kSnapshotRoutes, kBuildRoutes,
                         kTemplateRoutes, kVolumeRoutes, kSecretRoutes});
  TRY(request.decoded);
  // Another method is as likely to be a part of E2B that is not here.
  auto match = v1::match_route(kRoutes, request.method, request.path).value_or(std::nullopt);
  if (match) return *std::move(match);
  return unsupported(area.refusal);
}

Response answer_control(const Area& area, const Context& context, const http::Request& request) {
  Result<Response> response = find_control_route(area, request).and_then([&](v1::Match match) {
    return v1::follow_route(std::move(match), context, request);
  });
  return response ? *std::move(response) : error_response(response.error());
}

/// The SDKs know a sandbox that is gone or paused by the status 502.
Response answer_port(proxy::Proxy& proxy, const http::Request& request,
                     const Result<proxy::Destination>& to) {
  if (!to) return error_response(to.error());
  Result<Response> response = proxy.serve(request, *to);
  if (response) return *std::move(response);
  const Error& error = response.error();
  const bool away = error.fault == Fault::not_found || error.fault == Fault::conflict;
  return error_response({away ? Fault::guest : error.fault, error.message});
}

bool has_e2b_headers(const http::Request& request) {
  return request.headers.contains("e2b-sandbox-id") ||
         request.headers.contains("e2b-traffic-access-token");
}

}  // namespace

Response error_response(const Error& error) {
  const http::ErrorForm& form = http::form_of(error.fault);
  Response response = json_response(
      {{"code", form.status}, {"message", error.message}, {"error_code", form.code}}, form.status);
  // Unless they are told not to, the SDKs repeat a call after a 502 or 504, when it may have
  // worked.
  const bool passing = error.fault == Fault::busy || error.fault == Fault::no_memory;
  response.headers["Should-Retry"] = passing ? "true" : "false";
  if (passing) response.headers["Retry-After"] = "1";
  return response;
}

http::Application with_control_api(http::Application rest, const Context& context) {
  proxy::Proxy& proxy = context.proxy;
  rest.streams_body = [&, next = std::move(rest.streams_body)](const http::Request& request) {
    const Area* const area = area_of(proxy, request);
    if (area == nullptr) return next(request);
    const Result<v1::Match> match = find_control_route(*area, request);
    return match && match->route->body == Route::Body::stream;
  };
  rest.vet = [&, next = std::move(rest.vet)](const http::Request& request) {
    if (area_of(proxy, request) == nullptr) return next(request);
    const Result<Caller> caller = identify(context.access, request);
    return caller ? Response() : error_response(caller.error());
  };
  rest.handle = [&, next = std::move(rest.handle)](const http::Request& request) {
    if (const Area* const area = area_of(proxy, request))
      return answer_control(*area, context, request);
    const auto to = has_e2b_headers(request) ? proxy.route(request) : std::nullopt;
    return to ? answer_port(proxy, request, *to) : next(request);
  };
  rest.refuse = [&, next = std::move(rest.refuse)](const http::Request& request,
                                                   const Error& error) {
    const bool ours = area_of(proxy, request) != nullptr || has_e2b_headers(request);
    return ours ? error_response(error) : next(request, error);
  };
  rest.note = [&, next = std::move(rest.note)](const http::Request& request, unsigned status,
                                               Clock::duration took) {
    const Area* const area = area_of(proxy, request);
    if (area == nullptr) return next(request, status, took);
    context.metrics.count_request(status);
    v1::log_request(context.log, "", find_control_route(*area, request), status, took);
  };
  return rest;
}

}  // namespace unclone::api::e2b
