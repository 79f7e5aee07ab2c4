// How a browser, which can add no header, gets into a private port.
//
// A caller with a token gets a link, and the link sets a cookie. Both hold a pass: a time of
// expiry, its grant and a keyed digest, good for one port of one sandbox. The token itself is never
// in a URL, where a browser's history or a guest's service worker would get it.
#pragma once

#include "api/proxy/destination.h"
#include "base/secret.h"

namespace unclone::api::proxy {

inline constexpr Milliseconds kLoginUrlLife = 5min;
inline constexpr Milliseconds kCookieLife = 12h;

/// What a pass rests on. Whoever accepts one must check that both still stand.
struct Grant {
  /// That of the caller who asked for the link.
  std::string issuer;
  /// The port's count at that time.
  std::int64_t logouts = 0;
};

/// Times are in milliseconds since 1970.
class Passes {
 public:
  explicit Passes(Secret key) : key_(std::move(key)) {}

  /// The path and query of a link.
  std::string login_path(const Destination& to, const Grant& grant, std::int64_t now) const;
  static bool is_login(const http::Request& request);
  /// Empty for a link that is not ours, or has expired.
  std::optional<Grant> read_login(const http::Request& request, const Destination& to,
                                  std::int64_t now) const;
  /// Sets the cookie, and sends the browser on to the port's first page.
  http::Response log_in(const http::Request& request, const Destination& to, const Grant& grant,
                        std::int64_t now) const;
  /// There may be several, as a sibling's script can add a cookie of the same name.
  std::vector<Grant> read_cookies(const http::Request& request, const Destination& to,
                                  std::int64_t now) const;

 private:
  std::string make(std::string_view use, const Destination& to, const Grant& grant,
                   std::int64_t expiry) const;
  std::optional<Grant> read(std::string_view pass, std::string_view use, const Destination& to,
                            std::int64_t now) const;

  Secret key_;
};

/// Whether `pair`, as in "name=value", is Unclone's own cookie.
bool is_pass_cookie(std::string_view pair);

/// Refuses what another origin's page has made the browser send, but for a link that was followed.
/// SameSite cannot do that: all sandboxes' host names are one site.
Result<void> check_own_origin(const http::Request& request);

}  // namespace unclone::api::proxy
