// An HTTPS server for one connection. It reads each request, and answers "/N" with N bytes.
#pragma once

#include <atomic>
#include <thread>

#include "net/proxy/tls_ends.h"

namespace unclone::bench {

class TlsServer {
 public:
  /// On a free port of that address, in the calling thread's namespace.
  static Result<std::unique_ptr<TlsServer>> start(const intercept::Authority& authority,
                                                  const std::string& address);
  TlsServer(const TlsServer&) = delete;
  TlsServer& operator=(const TlsServer&) = delete;
  ~TlsServer() { alarm_.ring(); }

  /// HOST:PORT
  const std::string& place() const { return place_; }
  bool has_seen_placeholder() const { return has_seen_placeholder_; }

 private:
  explicit TlsServer(net::Alarm alarm) : alarm_(std::move(alarm)) {}
  Result<void> serve();

  const net::Alarm alarm_;
  net::TlsEnds ends_{{}};
  std::string no_protocol_;
  Fd listener_;
  net::Tls tls_{nullptr, nullptr};
  std::string place_;
  std::atomic<bool> has_seen_placeholder_ = false;
  std::jthread thread_;
};

}  // namespace unclone::bench
