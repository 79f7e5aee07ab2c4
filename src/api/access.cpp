#include "api/access.h"

#include "base/digest.h"
#include "catalog/access/keys.h"
#include "catalog/templates.h"

namespace unclone::api {
namespace {

/// "ID.ISSUER.DIGEST"
std::string make_token(const service::Access& access, std::string_view purpose, const auto& id,
                       std::string_view issuer) {
  const std::string claim = fmt::format("{}.{}", id, issuer);
  return claim + '.' + keyed_digest(access.derive_key(purpose).reveal(), claim);
}

/// Empty for a token that `make` did not give for that ID.
std::optional<std::string> issuer_of(const service::Access& access, std::string_view token,
                                     const auto& id, auto make) {
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3 || !same_secret(token, make(access, id, parts[1]))) return std::nullopt;
  return std::string(parts[1]);
}

Result<bool> issuer_exists(const service::Access& access, const std::string& issuer) {
  return issuer == kOwnersIssue ? true : access.has_key(issuer);
}

void cut_off_with_issuer(const service::Access& access, const http::Request& request,
                         const std::string& issuer) {
  if (issuer != kOwnersIssue)
    request.only_while({issuer, [&access, issuer] { return issuer_exists(access, issuer); }});
}

Result<std::optional<Caller>> holder_of(const service::Access& access,
                                        std::string_view credential) {
  if (const Result<SandboxId> id = SandboxId::parse(credential.substr(0, credential.find('.')))) {
    const std::optional<std::string> issuer = issuer_of(access, credential, *id, access_token);
    if (!issuer || !TRY(issuer_exists(access, *issuer))) return std::nullopt;
    return Caller{Rank::sandbox, {}, *id, *issuer};
  }
  if (const auto id = catalog::VolumeId::parse(credential.substr(0, credential.find('.')))) {
    const std::optional<std::string> issuer = issuer_of(access, credential, *id, volume_token);
    if (!issuer || !TRY(issuer_exists(access, *issuer))) return std::nullopt;
    return Caller{.issuer = *issuer, .volume = *id};
  }
  if (const std::optional<catalog::Login> login = TRY(access.find_login(credential))) {
    if (!TRY(issuer_exists(access, login->issuer))) return std::nullopt;
    return Caller{.rank = login->issuer == kOwnersIssue ? Rank::owner : Rank::tenant,
                  .tenant = login->tenant,
                  .issuer = login->issuer,
                  .login = login->id};
  }
  const auto key = TRY(access.find_key(credential));
  if (!key) return std::nullopt;
  return Caller{key->is_for_metrics() ? Rank::scraper : Rank::tenant, key->tenant, {}, key->id};
}

}  // namespace

std::optional<std::string_view> credential_of(const http::Request& request) {
  if (const auto key = request.headers.find("x-api-key"); key != request.headers.end())
    return trim(key->second);
  const auto header = request.headers.find("authorization");
  if (header == request.headers.end()) return std::nullopt;
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view value = header->second;
  return to_lower(value).starts_with(kScheme) ? trim(value.substr(kScheme.size())) : "";
}

Result<Caller> identify(const service::Access& access, const http::Request& request) {
  const std::optional<std::string_view> credential = credential_of(request);
  if (!credential && request.from_owner) return Caller{Rank::owner, catalog::kOwner, {}};
  if (!credential) return fail(Fault::anonymous, "send an API key as 'Authorization: Bearer KEY'");
  return identify(access, request, *credential);
}

Result<Caller> identify(const service::Access& access, const http::Request& request,
                        std::string_view credential) {
  const std::optional<Caller> caller = TRY(holder_of(access, credential));
  if (!caller) return fail(Fault::anonymous, "the API key or access token is not valid");
  cut_off_with_issuer(access, request, caller->issuer);
  if (const std::string& login = caller->login; !login.empty())
    request.only_while({login, [&access, login] { return access.login_stands(login); }});
  return *caller;
}

Result<bool> tie_to_issuer(const service::Access& access, const http::Request& request,
                           const std::string& issuer) {
  if (!TRY(issuer_exists(access, issuer))) return false;
  cut_off_with_issuer(access, request, issuer);
  return true;
}

Result<std::vector<std::string>> credentials_in(const service::Access& access,
                                                const http::Request& request) {
  constexpr std::size_t kMostChecked = 8;
  std::vector<std::string> found;
  std::size_t checked = 0;
  for (const auto& [name, value] : request.header_list) {
    const std::string lower = to_lower(name);
    if (lower != "authorization" && lower != "x-api-key" && lower != "x-access-token") continue;
    if (++checked > kMostChecked)
      return fail(Fault::invalid, "the request has more than {} credentials", kMostChecked);
    if (TRY(holder_of(access, value.substr(value.find_last_of(" \t") + 1)))) found.push_back(value);
  }
  return found;
}

std::string access_token(const service::Access& access, const SandboxId& id,
                         std::string_view issuer) {
  return make_token(access, "access tokens", id, issuer);
}

std::string traffic_token(const service::Access& access, const SandboxId& id,
                          std::string_view issuer) {
  return make_token(access, "traffic tokens", id, issuer);
}

std::string volume_token(const service::Access& access, const catalog::VolumeId& id,
                         std::string_view issuer) {
  return make_token(access, "volume tokens", id, issuer);
}

Result<bool> accept_token(const service::Access& access, const http::Request& request,
                          std::string_view token, const SandboxId& id, TokenMaker make) {
  const std::optional<std::string> issuer = issuer_of(access, token, id, make);
  return issuer ? tie_to_issuer(access, request, *issuer) : false;
}

Result<catalog::SandboxRecord> find_sandbox(const service::Queries& queries, const Caller& caller,
                                            std::string_view text) {
  if (caller.has_rank(Rank::tenant))
    return queries.find_sandbox({caller.tenant, caller.rank == Rank::owner}, text);
  return queries.confirm_sandbox(caller.sandbox, text);
}

std::string dashed(const SandboxId& id) {
  return "sb-" + id.digits();
}

Result<SandboxId> parse_sandbox_id(std::string text) {
  if (text.starts_with("sb-")) text[2] = '_';
  return SandboxId::parse(text);
}

}  // namespace unclone::api
