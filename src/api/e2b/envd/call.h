// One request to a running sandbox, from a caller who has its token or a signature.
#pragma once

#include "api/e2b/envd/errors.h"
#include "api/e2b/envd/request_headers.h"
#include "api/v1/call.h"
#include "wire/files.h"

namespace unclone::api::envd {

using http::Response;
using v1::Fields;
using v1::json_response;

class Watchers;

struct Call {
  const http::Request& request;
  SandboxId sandbox;
  std::shared_ptr<service::Instance> instance;
  Watchers& watchers;
  /// The JSON of a Connect call.
  std::string_view message;
  /// The client's, if it has set one.
  std::optional<Milliseconds> timeout;
  Deadline deadline;
  const service::Reconfigure& reconfigure;

  Result<Fields> body(Fields::Names known) const { return Fields::parse(message, known); }
  Result<std::shared_ptr<service::Instance>> streaming() const {
    return service::Instance::for_stream(instance);
  }

  template <class Request>
  Result<typename Request::Reply> ask(const Request& question) const {
    if (deadline.passed()) return fail(Fault::timeout, "the call's time is up");
    return instance->call(question);
  }

  /// The one that the request names, or else the template's, or else `user`, or else root.
  /// Empty where that is the agent's default.
  Result<std::string> user() const;
};

/// As on E2B, the user decides where a path starts and who owns what is made, but not what is
/// allowed.
wire::Location location_of(std::string path, std::string user);

/// Lets any web page use a signed URL. No cookie opens one, so the page gains nothing else.
void allow_any_origin(Response& response);

struct Route {
  std::string_view method;
  std::string_view path;
  Style style;
  Result<Response> (*handle)(const Call&);
};

using Routes = const std::initializer_list<Route>;
extern Routes kProcessRoutes, kFilesystemRoutes, kWatchRoutes, kTransferRoutes;

wire::StatFile detailed_stat(wire::Location location);

}  // namespace unclone::api::envd
