// Decides on each HTTP request of one connection, and adds the credentials.
#pragma once

#include "intercept/conversation.h"
#include "net/oversight.h"
#include "net/proxy/route.h"

namespace unclone::net {

/// On these a connection must name its server. On others, many a protocol names none.
inline bool is_web_port(std::uint16_t port) {
  return port == 80 || port == 443 || port == 8080 || port == 8443;
}

/// Why the rules refuse a connection that names `host`, or no server if that is empty.
std::optional<std::string> why_refused(const Route& route, const std::string& host);

class RequestCheck {
 public:
  /// Gives the link's oversight as of now.
  using Overseer = std::function<std::shared_ptr<const Oversight>()>;

  /// `tls_host` is the name that TLS was verified for. It is empty for plain HTTP.
  RequestCheck(const Route& route, Overseer overseer, std::string tls_host)
      : route_(&route), overseer_(std::move(overseer)), tls_host_(std::move(tls_host)) {}

  std::optional<intercept::Refusal> admit(intercept::RequestHead& head);
  /// The server of the last request.
  const std::string& host() const { return host_; }
  const intercept::EchoMask& mask() const { return mask_; }
  /// Makes a request one for a proxy.
  void address_to(const UpstreamProxy& proxy, intercept::RequestHead& head);

 private:
  std::optional<intercept::Refusal> check_site(const intercept::RequestHead& head);
  std::optional<intercept::Refusal> add_credentials(intercept::RequestHead& head);

  const Route* route_;
  Overseer overseer_;
  std::string tls_host_;
  std::string host_;
  /// The name that the address is known to belong to.
  std::string confirmed_;
  /// It keeps the values that have been replaced, as an answer may come long after its request.
  intercept::EchoMask mask_;
  /// The mask has the values of these, for `confirmed_`.
  std::shared_ptr<const intercept::Credentials> masked_;
};

}  // namespace unclone::net
