#include "api/e2b/envd/admission.h"

#include "api/e2b/envd/call.h"
#include "base/digest.h"
#include "base/text/base64.h"
#include "catalog/access/keys.h"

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

Failure too_many_signers() {
  return fail(Fault::invalid,
              "with this many sandboxes and keys, a signed URL must name its sandbox; set "
              "E2B_DOMAIN in place of E2B_SANDBOX_URL");
}

Result<std::vector<catalog::SandboxRecord>> possible_subjects(const Context& context,
                                                              const Address& address) {
  constexpr std::int64_t kMostInAFleet = 2000;
  if (address.sandbox) {
    const auto record = TRY(if_found(context.queries.sandbox(*address.sandbox)));
    return std::vector{record.value_or(catalog::SandboxRecord{*address.sandbox})};
  }
  catalog::SandboxFilter running{.state = catalog::State::running};
  if (context.node_role.in_fleet()) running.limit = kMostInAFleet + 1;
  std::vector<catalog::SandboxRecord> records = TRY(context.queries.sandboxes(running));
  if (std::ssize(records) == running.limit) return too_many_signers();
  return records;
}

/// A signature names no token, so it is tried with each that the sandbox's tenant can have.
Result<SandboxId> find_signer(const Context& context, const http::Request& request,
                              const Address& address) {
  // Strangers can ask for this work. Making a token costs about as much as hashing 2 KiB.
  constexpr std::size_t kMostHashed = 128 * kMiB;
  const std::size_t cost = (2 * kKiB) + request.target.size();
  std::map<std::string, std::vector<std::string>> issuers;
  for (const catalog::KeyRecord& key : TRY(context.access.all_keys()))
    issuers[key.tenant].push_back(key.id);
  const std::string given = query_of(request, "signature");
  std::size_t hashed = 0;
  for (const catalog::SandboxRecord& sandbox : TRY(possible_subjects(context, address))) {
    std::vector<std::string> tried = issuers[sandbox.tenant];
    tried.emplace_back(kOwnersIssue);
    hashed += tried.size() * cost;
    if (hashed > kMostHashed && !address.sandbox) return too_many_signers();
    for (const std::string& issuer : tried) {
      if (same_secret(given,
                      signature_for(request, access_token(context.access, sandbox.id, issuer))) &&
          TRY(tie_to_issuer(context.access, request, issuer)))
        return sandbox.id;
    }
  }
  return fail(Fault::anonymous, "the signature is not valid{}",
              address.sandbox ? "" : " for any sandbox that runs");
}

Result<SandboxId> admit_signed(const Context& context, const http::Request& request,
                               const Address& address) {
  constexpr std::size_t kLongestSigned = 8192;
  const std::optional<std::int64_t> expiry =
      request.query.contains("signature_expiration")
          ? parse_number<std::int64_t>(query_of(request, "signature_expiration"))
          : INT64_MAX;
  if (!expiry) return fail(Fault::invalid, "signature_expiration must be in seconds since 1970");
  // It may be hashed many times, for a stranger.
  if (query_of(request, "path").size() + query_of(request, "username").size() +
          query_of(request, "signature_expiration").size() >
      kLongestSigned)
    return fail(Fault::invalid, "the path is too long");
  const SandboxId id = TRY(find_signer(context, request, address));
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

Result<SandboxId> admit(const Context& context, const http::Request& request,
                        const Address& address) {
  if (is_signed(request)) return admit_signed(context, request, address);
  const std::string_view token = proxy::header_of(request, "x-access-token");
  if (token.empty())
    return fail(Fault::anonymous, "send the sandbox's access token as X-Access-Token");
  if (address.sandbox &&
      TRY(accept_token(context.access, request, token, *address.sandbox, access_token)))
    return *address.sandbox;
  return fail(Fault::anonymous, "the access token is not valid for this sandbox");
}

}  // namespace unclone::api::envd
