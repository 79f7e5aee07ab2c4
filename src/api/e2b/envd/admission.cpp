#include "api/e2b/envd/admission.h"

#include "api/e2b/envd/call.h"
#include "base/base64.h"
#include "base/digest.h"

namespace unclone::api::envd {
namespace {

bool is_signed(const http::Request& request) {
  return request.path.size() == 1 && request.path[0] == "files" &&
         request.query.contains("signature");
}

/// As E2B's SDKs make it, which is why it is no HMAC. What is hashed ends with the token, or with
/// that and a number, so nobody can extend it who does not know the token.
std::string signature_for(const http::Request& request, std::string_view token) {
  std::string text =
      fmt::format("{}:{}:{}:{}", query_of(request, "path"),
                  request.method == "GET" ? "read" : "write", query_of(request, "username"), token);
  if (request.query.contains("signature_expiration"))
    text += ':' + query_of(request, "signature_expiration");
  const std::string hex = Digest().add(text).finish();
  std::string digest;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    digest += static_cast<char>(parse_number<std::uint8_t>(hex.substr(at, 2), 16).value_or(0));
  const std::string padded = to_base64(digest);
  return "v1_" + padded.substr(0, padded.find('='));
}

Result<std::vector<SandboxId>> running_sandboxes(service::Service& service) {
  constexpr std::int64_t kMostTried = 2000;
  std::vector<SandboxId> ids;
  if (!service.node) {
    for (const auto& [id, resident] : service.roster.all()) ids.push_back(id);
    return ids;
  }
  for (const catalog::SandboxRecord& record : TRY(catalog::list_sandboxes(
           service.database(), {.state = catalog::State::running, .limit = kMostTried + 1})))
    ids.push_back(record.id);
  if (std::ssize(ids) <= kMostTried) return ids;
  return fail(Fault::invalid,
              "in a fleet that runs more than {} sandboxes, a signed URL must name its own; set "
              "E2B_DOMAIN in place of E2B_SANDBOX_URL",
              kMostTried);
}

Result<SandboxId> find_signer(service::Service& service, const http::Request& request,
                              const Address& address) {
  const std::vector<SandboxId> candidates =
      address.sandbox ? std::vector{*address.sandbox} : TRY(running_sandboxes(service));
  const std::string given = query_of(request, "signature");
  for (const SandboxId& id : candidates) {
    if (same_secret(given, signature_for(request, access_token(service, id)))) return id;
  }
  return fail(Fault::anonymous, "the signature is not valid{}",
              address.sandbox ? "" : " for any sandbox that runs");
}

Result<SandboxId> admit_signed(service::Service& service, const http::Request& request,
                               const Address& address) {
  constexpr std::size_t kLongestSigned = 8192;
  const std::optional<std::int64_t> expiry =
      request.query.contains("signature_expiration")
          ? parse_number<std::int64_t>(query_of(request, "signature_expiration"))
          : INT64_MAX;
  if (!expiry) return fail(Fault::invalid, "signature_expiration must be in seconds since 1970");
  // It may be hashed once for each sandbox, for a stranger.
  if (query_of(request, "path").size() + query_of(request, "username").size() +
          query_of(request, "signature_expiration").size() >
      kLongestSigned)
    return fail(Fault::invalid, "the path is too long");
  const SandboxId id = TRY(find_signer(service, request, address));
  // E2B's clients may compare this text.
  if (*expiry < wall_clock_ms() / 1000)
    return fail(Fault::anonymous, "signature is already expired");
  return id;
}

}  // namespace

std::optional<Address> address_of(const proxy::Proxy& proxy, const http::Request& request) {
  const std::optional<Result<proxy::Destination>> port = proxy.route(request);
  if (port && *port && (*port)->port == kPort) return Address{(*port)->sandbox};
  if (!port && is_signed(request)) return Address();
  return std::nullopt;
}

Result<SandboxId> admit(service::Service& service, const http::Request& request,
                        const Address& address) {
  if (is_signed(request)) return admit_signed(service, request, address);
  const std::string_view token = proxy::header_of(request, "x-access-token");
  if (token.empty())
    return fail(Fault::anonymous, "send the sandbox's access token as X-Access-Token");
  if (address.sandbox && same_secret(token, access_token(service, *address.sandbox)))
    return *address.sandbox;
  return fail(Fault::anonymous, "the access token is not valid for this sandbox");
}

}  // namespace unclone::api::envd
