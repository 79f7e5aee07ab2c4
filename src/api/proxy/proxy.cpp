#include "api/proxy/proxy.h"

#include "api/access.h"
#include "api/proxy/edits.h"
#include "base/digest.h"
#include "service/ports.h"

namespace unclone::api::proxy {
namespace {

static_assert(http::Upstream::kLargestPiece <= wire::kMaxSegment);

class GuestUpstream final : public http::Upstream {
 public:
  explicit GuestUpstream(std::unique_ptr<service::PortConnection> connection)
      : connection_(std::move(connection)) {}

  void receive(std::function<void(Result<std::string>)> deliver) override {
    connection_->receive(std::move(deliver));
  }
  void send(std::string piece, bool last, http::Sink::Taken taken) override {
    connection_->send(std::move(piece), last, std::move(taken));
  }
  void end_in_order() override { connection_->end_in_order(); }

 private:
  std::unique_ptr<service::PortConnection> connection_;
};

Result<Milliseconds> patience_of(const http::Request& request) {
  const std::string_view given = header_of(request, "unclone-timeout");
  if (given.empty()) return 5min;
  return std::chrono::seconds(TRY(about("Unclone-Timeout", parse_count(given, 1, 3600))));
}

/// The guest may have its own use for a header called X-Access-Token, so a wrong one is no error.
bool has_e2b_token(const service::Service& service, const http::Request& request,
                   const SandboxId& id) {
  const std::string_view traffic = header_of(request, "e2b-traffic-access-token");
  const std::string_view access = header_of(request, "x-access-token");
  return (!traffic.empty() && same_secret(traffic, traffic_token(service, id))) ||
         (!access.empty() && same_secret(access, access_token(service, id)));
}

}  // namespace

Proxy::Proxy(service::Service& service)
    : service_(&service),
      dialer_(service),
      passes_(service.host->shelf.store().derive_key("port passes")) {}

void Proxy::set_listener(std::string_view url) {
  listener_ = url;
  scheme_ = url.substr(0, url.find(':'));
  listener_port_ = url.substr(url.rfind(':'));
  if (listener_port_ == (scheme_ == "https" ? ":443" : ":80")) listener_port_.clear();
}

std::string Proxy::domain() const {
  return service_->config.port_domain + listener_port_;
}

std::string Proxy::host_of(const SandboxId& id, std::uint16_t port) const {
  return host_name(id, port, service_->config.port_domain);
}

std::optional<std::string> Proxy::url_of(const SandboxId& id, std::uint16_t port) const {
  if (scheme_.empty()) return std::nullopt;
  return fmt::format("{}://{}{}", scheme_, host_of(id, port), listener_port_);
}

std::optional<std::string> Proxy::link_to(const SandboxId& id, std::uint16_t port,
                                          std::int64_t now) const {
  const std::optional<std::string> url = url_of(id, port);
  return url ? *url + passes_.link({id, port}, now) : url;
}

std::optional<Result<Destination>> Proxy::route(const http::Request& request) const {
  return destination_of(request, service_->config.port_domain);
}

Result<http::Response> Proxy::serve(const http::Request& request, const Destination& to) {
  if (Passes::is_link(request)) return passes_.follow_link(request, to, wall_clock_ms());
  const bool by_cookie = TRY(admit(request, to)) == Entry::cookie;
  // To whatever stands between us and the client, its success would mean a tunnel.
  if (request.method == "CONNECT") return fail(Fault::wrong_method, "a port takes no CONNECT");
  http::Relay relay;
  relay.patience = TRY(patience_of(request));
  relay.edit_request = [to, credentials = TRY(credentials_in(*service_, request)),
                        forwarded = forwarded_headers(request)](http::HeaderList& headers) {
    edit_for_guest(headers, to, credentials, forwarded);
  };
  relay.edit_response = [to, by_cookie](http::HeaderList& headers) {
    edit_for_client(headers, to, by_cookie);
  };
  relay.server = TRY(connect(to.sandbox, to.port));
  return http::Response{.relay = std::move(relay)};
}

Result<std::shared_ptr<http::Upstream>> Proxy::connect(const SandboxId& id, std::uint16_t port) {
  return std::make_shared<GuestUpstream>(TRY(dialer_.dial(id, port)));
}

/// Its refusals are the same whether or not the sandbox exists.
Result<Proxy::Entry> Proxy::admit(const http::Request& request, const Destination& to) const {
  const Result<catalog::SandboxRecord> record =
      catalog::get_sandbox(service_->database(), to.sandbox);
  if (!record && record.error().fault != Fault::not_found) return Failure(record.error());
  if (record && service::rule_of(*record, to.port).is_public) return Entry::open;
  if (has_e2b_token(*service_, request, to.sandbox)) {
    if (record) return Entry::token;
    return to.sandbox.missing();
  }

  const bool has_token = request.headers.contains("unclone-token");
  if (has_token || request.from_owner) {
    const Caller caller = has_token ? TRY(identify(*service_, header_of(request, "unclone-token")))
                                    : Caller{Rank::owner};
    if (record && (caller.sees(record->tenant) || caller.sandbox == to.sandbox))
      return Entry::token;
    return to.sandbox.missing();
  }
  if (!passes_.has_cookie(request, to, wall_clock_ms())) {
    return fail(
        Fault::anonymous,
        "send an access token or an API key as 'Unclone-Token', or a traffic token as "
        "'E2B-Traffic-Access-Token'; for a browser, 'unclone port ID PORT --login' makes a link");
  }
  TRY(check_own_origin(request));
  return Entry::cookie;
}

}  // namespace unclone::api::proxy
