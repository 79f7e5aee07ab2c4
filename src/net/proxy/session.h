// One connection that a link's rules have diverted, from its first byte to its last.
//
// It reads the name in the first bytes, and passes them on as they are if the rules allow that
// name. It opens TLS only for the hosts of credentials.
#pragma once

#include "intercept/opening.h"
#include "net/proxy/request_check.h"
#include "net/proxy/tls_ends.h"

namespace unclone::net {

/// What the sessions of all links share.
struct Commons {
  Settings settings;
  TlsEnds tls{settings.authorities};
  Sightings sightings;
};

class Session {
 public:
  struct Arrival {
    Fd socket;
    Alarm alarm;
    /// Where the guest meant to go.
    Range address;
    std::uint16_t port = 0;
    /// The link's. Each of its connections in HTTP/2 holds a copy, which counts them.
    std::weak_ptr<void> http2_ticket;
  };

  Session(Commons& commons, std::shared_ptr<Filter> filter, RequestCheck::Overseer overseer,
          Arrival arrival);

  /// On a thread of its own.
  void run();

  // For other threads.
  void cut() const { alarm_.ring(); }
  /// Cuts it if the link's rules no longer allow it, or now need it opened.
  void review();

 private:
  enum class Kind : std::uint8_t { unread, closed_tls, http, other };

  Result<void> serve();
  Result<intercept::Opening> read_opening();
  Result<void> serve_tls(const intercept::Opening& opening);
  Result<void> intercept_tls(const std::string& host, std::vector<std::string> protocols);
  Result<void> converse(bool is_http2, const std::string& tls_host,
                        std::optional<Error> unreachable);
  Result<void> pass_on(const std::string& host);
  Result<void> dial(const std::string& host);
  Result<void> pump(const std::function<Result<bool>(intercept::Wires&)>& advance,
                    Deadline deadline);
  Result<bool> await_input(Deadline deadline);
  bool may_use_http2();
  void note(Kind kind, const std::string& host);
  Result<void> told(const std::string& host, Result<void> outcome);
  void tell(const std::string& host, std::string_view reason);

  Commons* commons_;
  const std::shared_ptr<Filter> filter_;
  const RequestCheck::Overseer overseer_;
  const Alarm alarm_;
  Route route_;
  Stream guest_;
  std::optional<Stream> server_;
  intercept::Wires wires_;
  const std::weak_ptr<void> http2_ticket_;
  std::shared_ptr<void> held_ticket_;

  std::mutex mutex_;
  Kind kind_ = Kind::unread;
  std::string host_;
};

}  // namespace unclone::net
