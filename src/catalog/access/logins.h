// Logins to the console. A link's code is traded once for a token. Only their digests are stored.
#pragma once

#include "base/deadline.h"
#include "base/secret.h"
#include "catalog/sql/database.h"

namespace unclone::catalog {

inline constexpr std::string_view kLoginPrefix = "login_";

struct Login {
  /// The API key that made the link, or the host's owner.
  std::string issuer;
  std::string tenant;
  std::int64_t expires = 0;
  /// The digest of its code or token.
  std::string id;
};

/// These two return the login, with its code or token.
Result<std::pair<Login, Secret>> make_login_code(Database& database, const std::string& issuer,
                                                 const std::string& tenant);
Result<std::pair<Login, Secret>> redeem_login_code(Database& database, std::string_view code);

Result<std::optional<Login>> find_login(Database& database, std::string_view token);
Result<bool> login_stands(Database& database, const std::string& id);
Result<void> end_login(Database& database, const std::string& id);
/// Also their links that have not been opened. Without an issuer, everybody's.
Result<void> end_logins(Database& database, const std::optional<std::string>& issuer);

}  // namespace unclone::catalog
