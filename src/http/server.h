// The HTTP server. One thread moves all bytes; handlers get threads of their own.
#pragma once

#include "http/message.h"

namespace unclone::http {

/// Whether only this machine can reach a listener on `address`, as Server::listen_on_tcp takes it.
Result<bool> is_loopback(std::string_view address);

class Server {
 public:
  /// From here on SIGINT, SIGTERM and SIGHUP stop the server, and interrupt nothing else.
  explicit Server(Application application);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  Result<void> listen_on_socket(const Path& path);
  /// `address` is PORT or :PORT for loopback, or HOST:PORT. Returns the URL that it serves.
  /// With an empty `certificate` there is no TLS, unless a proxy in front does it.
  Result<std::string> listen_on_tcp(std::string_view address, const Path& certificate,
                                    const Path& key, bool behind_tls_proxy);

  /// The same, without TLS, for a handler to call while the server runs. Port 0 is any.
  Result<std::string> add_loopback_listener(std::uint16_t port);

  /// For the other nodes of a fleet: whoever passes the handshake is trusted. Returns IP:PORT.
  Result<std::string> listen_for_nodes(std::string_view address, const TlsSetup& set_up);

  /// After a signal, it goes on serving until `job` has returned. That has a thread of its own.
  void before_leaving(std::function<void()> job);

  /// Returns after a stop, once the handlers under way have ended or had `grace`.
  void run(Milliseconds grace);
  /// Any thread may call this.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unclone::http
