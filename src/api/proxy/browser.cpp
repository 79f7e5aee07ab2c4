#include "api/proxy/browser.h"

#include "base/digest.h"
#include "http/headers.h"

namespace unclone::api::proxy {
namespace {

constexpr std::string_view kLoginStart = "/.unclone/login?pass=";
constexpr std::string_view kPlainCookie = "unclone-port";
/// A browser lets no other host set a cookie with this prefix, but takes it only over TLS.
constexpr std::string_view kTlsCookie = "__Host-unclone-port";

}  // namespace

std::string Passes::login_path(const Destination& to, const Grant& grant, std::int64_t now) const {
  return std::string(kLoginStart) + make("link", to, grant, now + kLoginUrlLife.count());
}

bool Passes::is_login(const http::Request& request) {
  return request.target.starts_with(kLoginStart);
}

std::optional<Grant> Passes::read_login(const http::Request& request, const Destination& to,
                                        std::int64_t now) const {
  return read(request.target.substr(kLoginStart.size()), "link", to, now);
}

http::Response Passes::log_in(const http::Request& request, const Destination& to,
                              const Grant& grant, std::int64_t now) const {
  const std::string cookie = fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}",
                                         request.over_tls ? kTlsCookie : kPlainCookie,
                                         make("cookie", to, grant, now + kCookieLife.count()),
                                         kCookieLife / 1s, request.over_tls ? "; Secure" : "");
  return {303, {{"Location", "/"}, {"Set-Cookie", cookie}, {"Cache-Control", "no-store"}}};
}

std::vector<Grant> Passes::read_cookies(const http::Request& request, const Destination& to,
                                        std::int64_t now) const {
  constexpr std::size_t kMostGrants = 4;  // Each costs a look at the catalog.
  std::vector<Grant> grants;
  for (const std::string_view line : http::values_of(request.header_list, "cookie")) {
    for (const std::string_view pair : split(line, ';')) {
      if (grants.size() == kMostGrants || !is_pass_cookie(pair)) continue;
      if (auto grant = read(trim(pair.substr(pair.find('=') + 1)), "cookie", to, now))
        grants.push_back(*std::move(grant));
    }
  }
  return grants;
}

std::string Passes::make(std::string_view use, const Destination& to, const Grant& grant,
                         std::int64_t expiry) const {
  const std::string terms = fmt::format("{}.{}.{}", expiry, grant.issuer, grant.logouts);
  const std::string claim = fmt::format("{} {} {} {}", use, to.sandbox, to.port, terms);
  return terms + '.' + keyed_digest(key_.reveal(), claim);
}

std::optional<Grant> Passes::read(std::string_view pass, std::string_view use,
                                  const Destination& to, std::int64_t now) const {
  const std::vector<std::string_view> parts = split(pass, '.');
  if (!to.by_hostname || parts.size() != 4) return std::nullopt;
  const std::int64_t expiry = parse_number<std::int64_t>(parts[0]).value_or(0);
  const Grant grant{std::string(parts[1]), parse_number<std::int64_t>(parts[2]).value_or(0)};
  if (expiry <= now || !same_secret(pass, make(use, to, grant, expiry))) return std::nullopt;
  return grant;
}

bool is_pass_cookie(std::string_view pair) {
  const std::string_view name = trim(pair.substr(0, pair.find('=')));
  return name == kPlainCookie || name == kTlsCookie;
}

Result<void> check_own_origin(const http::Request& request) {
  // Browsers name the origin for WebSockets, for scripts' requests to others, and for all methods
  // but GET and HEAD. The scheme may differ from ours, behind a proxy that ends TLS.
  const std::string origin = to_lower(header_of(request, "origin"));
  const std::string host = to_lower(header_of(request, "host"));
  const bool own_origin =
      origin.empty() || origin == "http://" + host || origin == "https://" + host;
  // And they tell this of every request to localhost or over TLS.
  const std::string_view site = header_of(request, "sec-fetch-site");
  const bool own_page = site.empty() || site == "same-origin" || site == "none";
  const bool followed =
      request.method == "GET" && header_of(request, "sec-fetch-dest") == "document";
  if (own_origin && (own_page || followed)) return {};
  return fail(Fault::denied, "a page of another origin may not use this port's cookie");
}

}  // namespace unclone::api::proxy
