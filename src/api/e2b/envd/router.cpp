#include "api/e2b/envd/router.h"

#include <array>

#include "api/e2b/envd/admission.h"
#include "api/e2b/envd/envelope.h"
#include "api/e2b/envd/request_headers.h"
#include "api/e2b/envd/upload/multipart.h"
#include "api/e2b/envd/watch/watchers.h"

namespace unclone::api::envd {
namespace {

/// Whether the sandbox runs is known before any route is called.
constexpr Route kHealth{"GET", "/health", Style::plain,
                        [](const Call&) { return Result<Response>(); }};

const Route* find_route(const http::Request& request) {
  const std::string path = '/' + join(request.path, "/");
  static const auto kRoutes = v1::joined<Route>(
      {kProcessRoutes, kFilesystemRoutes, kWatchRoutes, kTransferRoutes, {kHealth}});
  for (const Route& route : kRoutes) {
    if (route.path == path && route.method == request.method) return &route;
  }
  return nullptr;
}

Style style_of(const Route* route) {
  return route != nullptr ? route->style : Style::unary;
}

bool is_connect(const Route& route) {
  return route.style == Style::unary || route.style == Style::stream;
}

Result<void> check_query(const Route& route, const http::Request& request) {
  constexpr std::array<std::string_view, 4> kOfFiles = {"path", "username", "signature",
                                                        "signature_expiration"};
  for (const auto& [name, value] : request.query) {
    TRY(v1::check_known("parameter", name,
                        std::span(kOfFiles).first(route.path == "/files" ? kOfFiles.size() : 0)));
    if (request.query.count(name) > 1)
      return fail(Fault::invalid, "the parameter '{}' is given twice", name);
  }
  if (request.query.contains("signature_expiration") && !request.query.contains("signature"))
    return fail(Fault::invalid, "signature_expiration needs a signature");
  return {};
}

Result<std::string_view> message_of(const Route& route, const http::Request& request) {
  if (!is_connect(route)) return std::string_view();
  const bool stream = route.style == Style::stream;
  const std::string_view type = stream ? "application/connect+json" : "application/json";
  if (media_type(proxy::header_of(request, "content-type")) != type)
    return fail(Fault::invalid, "the Content-Type must be {}", type);
  for (const std::string_view name : {"content-encoding", "connect-content-encoding"}) {
    const std::string_view coding = proxy::header_of(request, name);
    if (!coding.empty() && coding != "identity")
      return fail(Fault::invalid, "a message cannot be compressed");
  }
  return stream ? open_envelope(request.body) : std::string_view(request.body);
}

class Envd {
 public:
  explicit Envd(const Context& context) : context_(context) {}

  Response vet(const http::Request& request, const Address& address) const {
    const Result<SandboxId> id = admitted(request, address);
    // Whatever the route's style, this must have a status of failure.
    return id ? Response() : refuse(refusal_of(id.error()), Style::plain);
  }

  Response handle(const http::Request& request, const Address& address) {
    const Route* const route = find_route(request);
    Result<Response> served = serve(route, request, address);
    Response response =
        served ? *std::move(served) : refuse(refusal_of(served.error()), style_of(route));
    if (route != nullptr && route->path == "/files") allow_any_origin(response);
    return response;
  }

 private:
  Result<SandboxId> admitted(const http::Request& request, const Address& address) const {
    TRY(request.decoded);
    return admit(context_, request, address);
  }

  Result<Response> serve(const Route* route, const http::Request& request, const Address& address) {
    const SandboxId id = TRY(admitted(request, address));
    if (route == nullptr)
      return refuse({501, "unimplemented", "Unclone has no such route of envd"}, Style::unary);
    TRY(check_query(*route, request));
    const std::string_view message = TRY(message_of(*route, request));
    const std::optional<Milliseconds> timeout = TRY(timeout_of(request));
    const Deadline deadline = timeout.value_or(5min);

    const auto instance =
        route->path == kHealth.path ? find_running(id) : context_.envd_dialer.reach(id, kPort);
    if (!instance) {
      const Fault fault = instance.error().fault;
      if (fault != Fault::not_found && fault != Fault::conflict) return Failure(instance.error());
      return refuse(not_running(instance.error()), route->style);
    }
    Result<Response> response = route->handle(
        {request, id, *instance, watchers_, message, timeout, deadline, context_.reconfigure});
    const std::optional<Error> death = (*instance)->death();
    if (death && (!response || route->path == kHealth.path))
      return refuse(not_running(*death), route->style);
    return response;
  }

  /// Asking whether a sandbox runs does not wake it.
  Result<std::shared_ptr<service::Instance>> find_running(const SandboxId& id) const {
    if (auto found = context_.instances.find(id); found && !found->death()) return found;
    return TRY(context_.sandbox_locks.lock(id, {catalog::State::running})).instance;
  }

  const Context& context_;
  Watchers watchers_;
};

/// The route's name and nothing that the client wrote: a query may hold a signature.
void log_request(const Log& log, const http::Request& request, const Address& address,
                 unsigned status, Clock::duration took) {
  const Route* const route = find_route(request);
  const std::string name =
      route != nullptr ? fmt::format("envd {} {}", route->method, route->path) : "envd unknown";
  Json fields = Json::object();
  if (address.sandbox) fields["sandbox"] = address.sandbox->text;
  log.write_request(status == 500 ? Level::warning : Level::info, name, status, took, fields);
}

}  // namespace

http::Application in_front_of(http::Application rest, const Context& context) {
  const proxy::Proxy& proxy = context.proxy;
  const auto envd = std::make_shared<Envd>(context);
  rest.streams_body = [&proxy, other = rest.streams_body](const http::Request& request) {
    return address_of(proxy, request) ? style_of(find_route(request)) == Style::upload
                                      : other(request);
  };
  rest.vet = [&proxy, envd, other = rest.vet](const http::Request& request) {
    const auto address = address_of(proxy, request);
    return address ? envd->vet(request, *address) : other(request);
  };
  rest.handle = [&proxy, envd, other = rest.handle](const http::Request& request) {
    const auto address = address_of(proxy, request);
    return address ? envd->handle(request, *address) : other(request);
  };
  rest.refuse = [&proxy, other = rest.refuse](const http::Request& request, const Error& error) {
    if (!address_of(proxy, request)) return other(request, error);
    return refuse(refusal_of(error), style_of(find_route(request)));
  };
  rest.note = [&proxy, &log = context.log, other = rest.note](
                  const http::Request& request, unsigned status, Clock::duration took) {
    if (const auto address = address_of(proxy, request))
      return log_request(log, request, *address, status, took);
    other(request, status, took);
  };
  return rest;
}

}  // namespace unclone::api::envd
