// Serves sandboxes' ports on the daemon's listeners.
#pragma once

#include <mutex>

#include "api/proxy/browser.h"
#include "config/config.h"
#include "service/operations/access.h"
#include "service/operations/dialer.h"
#include "service/operations/queries.h"

namespace unclone::api::proxy {

class Proxy {
 public:
  Proxy(const config::Config& config, const service::Queries& queries,
        const service::Access& access, service::Dialer& dialer)
      : config_(config), queries_(queries), access_(access), dialer_(dialer) {}

  /// The TCP listener's URL.
  void set_listener(std::string_view url);

  /// Empty if there is none.
  std::string listener() const { return address().listener; }
  /// Where a browser on this host finds the console. Empty if there is no listener.
  std::optional<std::string> console_origin() const;
  /// What follows the first label of a port's URL: the domain, and the port that clients use.
  std::string domain() const;

  std::string hostname_of(const SandboxId& id, std::uint16_t port) const;
  // These two are empty if the daemon has no TCP listener.
  std::optional<std::string> url_of(const SandboxId& id, std::uint16_t port) const;
  /// A link that lets a browser in.
  std::optional<std::string> login_url(const SandboxId& id, std::uint16_t port, const Grant& grant,
                                       std::int64_t now) const;

  /// Empty for a request to the API itself.
  std::optional<Result<Destination>> route(const http::Request& request) const;
  /// Checks the caller, and connects. Blocks.
  Result<http::Response> serve(const http::Request& request, const Destination& to);
  /// For a caller that has been checked. Blocks.
  Result<std::shared_ptr<http::Upstream>> connect(const SandboxId& id, std::uint16_t port);

 private:
  enum class Entry : std::uint8_t { open, token, cookie };
  struct Address {
    std::string listener;
    /// This and the port are the listener's, or those of a proxy in front of it.
    std::string scheme;
    /// With its colon, or empty for the scheme's own.
    std::string port;
  };

  Address address() const;
  Result<Entry> admit(const http::Request& request, const Destination& to,
                      const std::optional<catalog::SandboxRecord>& record) const;
  Result<http::Response> follow_login(const http::Request& request, const Destination& to) const;

  const config::Config& config_;
  const service::Queries& queries_;
  const service::Access& access_;
  service::Dialer& dialer_;
  Passes passes_{access_.derive_key("port passes")};
  mutable std::mutex mutex_;
  Address address_;
};

}  // namespace unclone::api::proxy
