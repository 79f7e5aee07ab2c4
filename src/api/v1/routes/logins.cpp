// The routes that let a browser into the console.
#include "api/console.h"
#include "api/v1/call.h"

namespace unclone::api::v1 {
namespace {

/// Where the caller's browser reaches this daemon.
Result<std::string> console_origin(const Call& call, std::optional<std::int64_t> port) {
  if (!call.request.address.empty()) {
    if (port) return fail(Fault::invalid, "port is for a daemon that does not listen on TCP");
    return fmt::format("{}://{}", call.request.over_tls ? "https" : "http",
                       proxy::header_of(call.request, "host"));
  }
  if (call.caller.rank == Rank::owner)
    TRY(call.daemon.listen_on_loopback(static_cast<std::uint16_t>(port.value_or(0))));
  if (std::optional<std::string> origin = call.proxy.console_origin()) return *std::move(origin);
  return fail(Fault::conflict, "{}", proxy::kNoListener);
}

Result<Response> make_login(const Call& call) {
  if (!call.caller.login.empty())
    return fail(Fault::denied, "a login cannot make another; use 'unclone console'");
  const Fields body = TRY(call.body({"port"}));
  const std::string origin = TRY(console_origin(call, TRY(body.number("port", 1, 65535))));
  const auto [link, code] =
      TRY(call.access.make_login_code(call.caller.issuer, call.caller.tenant));
  // A browser sends a URL's fragment to nobody.
  return json_response({{"url", fmt::format("{}{}#login={}", origin, kConsolePath, code.reveal())},
                        {"expires_at", format_time(link.expires)}},
                       201);
}

Result<Response> redeem_login(const Call& call) {
  const std::optional<std::string> code = TRY(TRY(call.body({"code"})).text("code"));
  if (!code) return fail(Fault::invalid, "give the link's code");
  const auto [login, token] = TRY(call.access.redeem_login_code(*code));
  return json_response({{"token", token.reveal()}, {"expires_at", format_time(login.expires)}},
                       201);
}

Result<Response> log_out(const Call& call) {
  const Caller& caller = call.caller;
  TRY(caller.login.empty() ? call.access.end_logins(caller.issuer)
                           : call.access.end_login(caller.login));
  return Response();
}

}  // namespace

Routes kLoginRoutes = {
    {"POST", "/logins", Rank::tenant, make_login, "", Route::Body::json},
    {"POST", "/logins/redeem", Rank::anyone, redeem_login, "", Route::Body::json},
    {"DELETE", "/logins", Rank::tenant, log_out},
};

}  // namespace unclone::api::v1
