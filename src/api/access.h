// Who is calling.
#pragma once

#include "catalog/sandboxes.h"
#include "http/message.h"
#include "service/operations/access.h"
#include "service/operations/queries.h"

namespace unclone::api {

/// Each rank may do all that the ones before it may, but only the owner what a scraper may.
enum class Rank : std::uint8_t {
  anyone,
  /// Holds a key for the host's metrics.
  scraper,
  /// Holds one sandbox's access token, and may work inside that sandbox.
  sandbox,
  /// Holds an API key.
  tenant,
  /// Came over the Unix socket with no key, or holds a login that was made so. Sees every tenant.
  owner,
};

/// The issuer of what the host's owner is given. Any other issuer is the ID of an API key.
inline constexpr const char* kOwnersIssue = "owner";

struct Caller {
  Rank rank = Rank::anyone;
  std::string tenant;
  SandboxId sandbox;
  /// The key that the caller holds, or that its token was given to. The tokens, links and cookies
  /// that it is given name this, and end with it.
  std::string issuer = kOwnersIssue;
  /// It holds this volume's token, which gives it no rank.
  catalog::VolumeId volume;
  /// The ID of the login to the console that it holds. That gives it its issuer's rank.
  std::string login;

  bool has_rank(Rank least) const {
    return least == Rank::scraper ? rank == least || rank == Rank::owner : rank >= least;
  }
  bool sees(const std::string& other) const {
    return rank == Rank::owner || (rank == Rank::tenant && tenant == other);
  }
  /// The tenant to which lists are limited, if they are.
  std::optional<std::string> scope() const {
    return rank == Rank::owner ? std::nullopt : std::optional(tenant);
  }
};

/// From "Authorization: Bearer ..." or "X-API-Key: ...". Another scheme gives an empty text, which
/// is not the same as no header.
std::optional<std::string_view> credential_of(const http::Request& request);

// These also tie the request to the caller's issuer.
/// From that credential.
Result<Caller> identify(const service::Access& access, const http::Request& request);
/// From an API key or an access token that stands elsewhere in the request.
Result<Caller> identify(const service::Access& access, const http::Request& request,
                        std::string_view credential);

/// False if the issuer's key has been removed. Otherwise the request is cut off when it is.
Result<bool> tie_to_issuer(const service::Access& access, const http::Request& request,
                           const std::string& issuer);

/// The values of those of the two headers, and of E2B's X-Access-Token, that hold a valid key or
/// token.
Result<std::vector<std::string>> credentials_in(const service::Access& access,
                                                const http::Request& request);

/// It is derived from the sandbox's ID, its issuer and the master key. So it is stored nowhere,
/// never enters the guest, and cannot pass to a fork.
std::string access_token(const service::Access& access, const SandboxId& id,
                         std::string_view issuer);
/// Made in the same way. It opens the sandbox's ports, and nothing else.
std::string traffic_token(const service::Access& access, const SandboxId& id,
                          std::string_view issuer);
/// Likewise. It opens one volume's files in E2B's API.
std::string volume_token(const service::Access& access, const catalog::VolumeId& id,
                         std::string_view issuer);

using TokenMaker = decltype(&access_token);
/// Whether `token` is one that `make` gives for that sandbox, and then as `tie_to_issuer`.
Result<bool> accept_token(const service::Access& access, const http::Request& request,
                          std::string_view token, const SandboxId& id, TokenMaker make);

/// The sandbox that the caller means by a name, an ID or the start of one. One that it may not see
/// does not exist.
Result<catalog::SandboxRecord> find_sandbox(const service::Queries& queries, const Caller& caller,
                                            std::string_view text);

/// "sb-DIGITS", which unlike "sb_DIGITS" may stand in a host name.
std::string dashed(const SandboxId& id);
/// Takes either form.
Result<SandboxId> parse_sandbox_id(std::string text);

}  // namespace unclone::api
