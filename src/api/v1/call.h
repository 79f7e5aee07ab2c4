// One request to a route, from a caller who may use that route.
#pragma once

#include "api/access.h"
#include "api/context.h"
#include "api/v1/fields.h"

namespace unclone::api::v1 {

using http::Response;

struct Call : Context {
  const http::Request& request;
  Caller caller;
  /// What stands at each {} of the route's pattern.
  std::vector<std::string> slots;

  Result<Fields> body(Fields::Names known) const { return Fields::parse(request.body, known); }
  std::optional<std::string> query(std::string_view name) const;
  Result<std::string> required(std::string_view name) const;
  Result<bool> flag(std::string_view name) const;
  Result<std::optional<std::uint64_t>> number(std::string_view name, std::uint64_t least,
                                              std::uint64_t most) const;

  /// The sandbox in the first slot. One that the caller may not see does not exist.
  Result<catalog::SandboxRecord> sandbox() const;
  /// The same, if it runs.
  Result<std::shared_ptr<service::Instance>> instance() const;
  /// The same, for a stream.
  Result<std::shared_ptr<service::Instance>> streaming() const {
    return service::Instance::for_stream(TRY(instance()));
  }
};

struct Route {
  std::string_view method;
  /// After its API's prefix.
  std::string_view pattern;
  Rank least;
  Result<Response> (*handle)(const Call&);
  /// The query's parameters, with spaces between them.
  std::string_view parameters;
  /// What the request's body is, if it may have one.
  enum class Body : std::uint8_t { none, json, stream } body = Body::none;
};

using Routes = const std::initializer_list<Route>;
extern Routes kSandboxRoutes, kProcessRoutes, kFileRoutes, kDiffRoutes, kPortRoutes, kSecretRoutes,
    kSnapshotRoutes, kTemplateRoutes, kVolumeRoutes, kCredentialRoutes, kNodeRoutes, kDaemonRoutes,
    kUsageRoutes, kLoginRoutes, kAuditRoutes;

template <class Item>
std::vector<Item> joined(std::initializer_list<std::initializer_list<Item>> lists) {
  std::vector<Item> all;
  for (const auto& list : lists) all.insert(all.end(), list);
  return all;
}

Response json_response(const Json& body, unsigned status = 200);
/// A response of one JSON object a line.
Response line_stream(std::shared_ptr<http::Source> source);
Json error_json(const Error& error);
/// The last line of such a stream, if it fails.
std::string error_line(const Error& error);

}  // namespace unclone::api::v1
