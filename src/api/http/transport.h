// One client's socket, plain or TLS. Every operation has a deadline, after which the socket closes.
#pragma once

#include <optional>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/deadline.h"

namespace unclone::http {

namespace asio = boost::asio;
using Socket = asio::generic::stream_protocol::socket;

class Transport : public std::enable_shared_from_this<Transport> {
 public:
  /// `tls` is null for plain text.
  Transport(Socket socket, asio::ssl::context* tls);

  // Each returns false if the connection is of no more use.
  asio::awaitable<bool> handshake(Deadline deadline);
  /// Appends what has arrived to `buffer`.
  asio::awaitable<bool> read(std::string* buffer, Deadline deadline);
  asio::awaitable<bool> write(std::string bytes, Deadline deadline);

  /// Ends our side, and discards what the client still sends for a moment. Closing with unread
  /// input would reset the connection, and the client might never see our answer.
  asio::awaitable<void> finish();

  /// Calls `gone` if the client hangs up, or sends anything more.
  void watch_peer(std::function<void()> gone);
  void close();

 private:
  void close_at(Deadline deadline);

  Socket socket_;
  std::unique_ptr<asio::ssl::stream<Socket&>> tls_;
  asio::steady_timer watchdog_;
};

}  // namespace unclone::http
