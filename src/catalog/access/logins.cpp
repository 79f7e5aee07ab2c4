#include "catalog/access/logins.h"

#include "base/digest.h"
#include "base/text/text.h"

namespace unclone::catalog {
namespace {

constexpr std::string_view kCodePrefix = "code_";
constexpr Milliseconds kCodeLife = 5min;
constexpr Milliseconds kLoginLife = 12h;
constexpr std::int64_t kMostLogins = 1000;

Result<Login> read_login(Row& row) {
  return Login{row.text(), row.text(), row.number(), row.text()};
}

Result<std::pair<Login, Secret>> add_login(Database& database, Login login, std::string_view prefix,
                                           Milliseconds life) {
  std::string text = std::string(prefix) + to_hex(Secret::random(32).reveal());
  login.id = Digest().add(text).finish();
  login.expires = wall_clock_ms() + life.count();
  TRY(database.change("INSERT INTO logins (issuer, tenant, expires, id) VALUES ($1, $2, $3, $4)",
                      {login.issuer, login.tenant, login.expires, login.id}));
  return std::pair(std::move(login), Secret::take(text));
}

}  // namespace

Result<std::pair<Login, Secret>> make_login_code(Database& database, const std::string& issuer,
                                                 const std::string& tenant) {
  TRY(database.change("DELETE FROM logins WHERE expires <= $1", {wall_clock_ms()}));
  if (TRY(database.run("SELECT COUNT(*) FROM logins WHERE issuer = $1", {issuer})).at(0).number() >=
      kMostLogins) {
    return fail(Fault::over_quota,
                "there are {} logins already; 'unclone console --logout' ends them", kMostLogins);
  }
  return add_login(database, {issuer, tenant}, kCodePrefix, kCodeLife);
}

Result<std::pair<Login, Secret>> redeem_login_code(Database& database, std::string_view code) {
  const std::string id = Digest().add(code).finish();
  std::optional<Login> link;
  // Anybody may ask, so a wrong code must cost no write.
  if (code.starts_with(kCodePrefix) && TRY(login_stands(database, id))) {
    link = TRY(database.select_one(
        read_login,
        "DELETE FROM logins WHERE id = $1 AND expires > $2 RETURNING issuer, tenant, expires, id",
        {id, wall_clock_ms()}));
  }
  if (link) return add_login(database, *std::move(link), kLoginPrefix, kLoginLife);
  return fail(Fault::anonymous,
              "the link has been used, or has expired; 'unclone console' prints another");
}

Result<std::optional<Login>> find_login(Database& database, std::string_view token) {
  if (!token.starts_with(kLoginPrefix)) return std::nullopt;
  return database.select_one(
      read_login, "SELECT issuer, tenant, expires, id FROM logins WHERE id = $1 AND expires > $2",
      {Digest().add(token).finish(), wall_clock_ms()});
}

Result<bool> login_stands(Database& database, const std::string& id) {
  return !TRY(database.run("SELECT 1 FROM logins WHERE id = $1 AND expires > $2",
                           {id, wall_clock_ms()}))
              .empty();
}

Result<void> end_login(Database& database, const std::string& id) {
  return database.change("DELETE FROM logins WHERE id = $1", {id});
}

Result<void> end_logins(Database& database, const std::optional<std::string>& issuer) {
  if (!issuer) return database.change("DELETE FROM logins");
  return database.change("DELETE FROM logins WHERE issuer = $1", {*issuer});
}

}  // namespace unclone::catalog
