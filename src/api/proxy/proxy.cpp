#include "api/proxy/proxy.h"

#include "api/access.h"
#include "api/proxy/edits.h"
#include "catalog/access/logouts.h"

namespace unclone::api::proxy {
namespace {

Result<Milliseconds> patience_of(const http::Request& request) {
  const std::string_view given = header_of(request, "unclone-timeout");
  if (given.empty()) return 5min;
  return std::chrono::seconds(TRY(about("Unclone-Timeout", parse_count(given, 1, 3600))));
}

/// The guest may have its own use for a header called X-Access-Token, so a wrong one is no error.
Result<bool> accept_e2b_token(const service::Access& access, const http::Request& request,
                              const SandboxId& id) {
  const std::string_view traffic = header_of(request, "e2b-traffic-access-token");
  if (TRY(accept_token(access, request, traffic, id, traffic_token))) return true;
  return accept_token(access, request, header_of(request, "x-access-token"), id, access_token);
}

Result<bool> is_public_port(const service::Queries& queries, const Destination& to) {
  const auto record = TRY(if_found(queries.sandbox(to.sandbox)));
  return record && service::rule_of(*record, to.port).is_public;
}

/// False if the pass has been revoked, or its key removed. Otherwise the request ends with either.
Result<bool> accept_grant(const service::Access& access, const http::Request& request,
                          const Destination& to, const Grant& grant) {
  const auto stands = [&access, to, logouts = grant.logouts]() -> Result<bool> {
    return TRY(access.count_logouts(to.sandbox, to.port)) == logouts;
  };
  if (!TRY(stands()) || !TRY(tie_to_issuer(access, request, grant.issuer))) return false;
  request.only_while({fmt::format("login {} {} {}", to.sandbox, to.port, grant.logouts), stands});
  return true;
}

}  // namespace

void Proxy::set_listener(std::string_view url) {
  Address next{std::string(url), std::string(url.substr(0, url.find(':'))),
               std::string(url.substr(url.rfind(':')))};
  if (const std::uint32_t port = config_.tls_proxy_port; port != 0) {
    next.scheme = "https";
    next.port = fmt::format(":{}", port);
  }
  if (next.port == (next.scheme == "https" ? ":443" : ":80")) next.port.clear();
  const std::scoped_lock lock(mutex_);
  address_ = std::move(next);
}

Proxy::Address Proxy::address() const {
  const std::scoped_lock lock(mutex_);
  return address_;
}

std::optional<std::string> Proxy::console_origin() const {
  const Address at = address();
  if (at.listener.empty()) return std::nullopt;
  if (at.scheme == "http") return at.listener;
  // The wildcard of the ports' domain covers this name too, in DNS and in the certificate.
  const bool has_domain = config_.port_domain != "localhost";
  return fmt::format("https://{}{}", has_domain ? "console." : "", domain());
}

std::string Proxy::domain() const {
  return config_.port_domain + address().port;
}

std::string Proxy::hostname_of(const SandboxId& id, std::uint16_t port) const {
  return port_hostname(id, port, config_.port_domain);
}

std::optional<std::string> Proxy::url_of(const SandboxId& id, std::uint16_t port) const {
  const Address at = address();
  if (at.scheme.empty()) return std::nullopt;
  return fmt::format("{}://{}{}", at.scheme, hostname_of(id, port), at.port);
}

std::optional<std::string> Proxy::login_url(const SandboxId& id, std::uint16_t port,
                                            const Grant& grant, std::int64_t now) const {
  const std::optional<std::string> url = url_of(id, port);
  return url ? *url + passes_.login_path({id, port}, grant, now) : url;
}

std::optional<Result<Destination>> Proxy::route(const http::Request& request) const {
  return destination_of(request, config_.port_domain);
}

Result<http::Response> Proxy::serve(const http::Request& request, const Destination& to) {
  if (Passes::is_login(request)) return follow_login(request, to);
  const auto record = TRY(if_found(queries_.sandbox(to.sandbox)));
  const bool by_cookie = TRY(admit(request, to, record)) == Entry::cookie;
  // To whatever stands between us and the client, its success would mean a tunnel.
  if (request.method == "CONNECT") return fail(Fault::wrong_method, "a port takes no CONNECT");
  http::Relay relay;
  relay.patience = TRY(patience_of(request));
  relay.edit_request = [to, credentials = TRY(credentials_in(access_, request)),
                        forwarded = forwarded_headers(request),
                        mask = record ? record->details.host_mask : ""](http::HeaderList& headers) {
    edit_for_guest(headers, to, credentials, forwarded);
    if (!mask.empty()) mask_host(headers, mask, to.port);
  };
  relay.edit_response = [to, by_cookie](http::HeaderList& headers) {
    edit_for_client(headers, to, by_cookie);
  };
  relay.server = TRY(connect(to.sandbox, to.port));
  return http::Response{.relay = std::move(relay)};
}

Result<std::shared_ptr<http::Upstream>> Proxy::connect(const SandboxId& id, std::uint16_t port) {
  return TRY(dialer_.dial(id, port));
}

/// Its refusals are the same whether or not the sandbox exists, unless E2B's API made it.
Result<Proxy::Entry> Proxy::admit(const http::Request& request, const Destination& to,
                                  const std::optional<catalog::SandboxRecord>& record) const {
  if (record && service::rule_of(*record, to.port).is_public) {
    request.only_while({fmt::format("public {} {}", to.sandbox, to.port),
                        [this, to] { return is_public_port(queries_, to); }});
    return Entry::open;
  }
  if (TRY(accept_e2b_token(access_, request, to.sandbox))) {
    if (record) return Entry::token;
    return to.sandbox.missing();
  }

  const bool has_token = request.headers.contains("unclone-token");
  if (has_token || request.from_owner) {
    const Caller caller = has_token
                              ? TRY(identify(access_, request, header_of(request, "unclone-token")))
                              : Caller{Rank::owner};
    if (record && (caller.sees(record->tenant) || caller.sandbox == to.sandbox))
      return Entry::token;
    return to.sandbox.missing();
  }
  for (const Grant& grant : passes_.read_cookies(request, to, wall_clock_ms())) {
    if (!TRY(accept_grant(access_, request, to, grant))) continue;
    TRY(check_own_origin(request));
    return Entry::cookie;
  }
  return fail(
      record && record->details.from_e2b ? Fault::denied : Fault::anonymous,
      "send an access token or an API key as 'Unclone-Token', or a traffic token as "
      "'E2B-Traffic-Access-Token'; for a browser, 'unclone port ID PORT --login' makes a link");
}

Result<http::Response> Proxy::follow_login(const http::Request& request,
                                           const Destination& to) const {
  const std::int64_t now = wall_clock_ms();
  const std::optional<Grant> grant = passes_.read_login(request, to, now);
  if (grant && TRY(accept_grant(access_, request, to, *grant)))
    return passes_.log_in(request, to, *grant, now);
  return fail(Fault::anonymous,
              "the link is not valid, has expired or was revoked; 'unclone port ID PORT --login' "
              "makes one");
}

}  // namespace unclone::api::proxy
