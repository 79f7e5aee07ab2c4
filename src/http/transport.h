// One connection's socket, plain or TLS. Every operation has a deadline, after which the socket
// closes.
#pragma once

#include <optional>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/deadline.h"
#include "base/result.h"

namespace unclone::http {

namespace asio = boost::asio;
using Socket = asio::generic::stream_protocol::socket;

/// Between two requests.
inline constexpr Milliseconds kIdleTime = 2min;
/// A person may page through output, or type input, so a stream may stand still for long.
inline constexpr Milliseconds kStallTime = 1h;

inline Failure client_gone() {
  return fail(Fault::interrupted, "the client has gone");
}

/// For TCP between nodes: small writes go at once, and a peer that has vanished is noticed.
void keep_watch_on(int socket);

/// One read and one write may be under way at once.
class Transport : public std::enable_shared_from_this<Transport> {
 public:
  enum class Side : std::uint8_t { server, client };

  /// `tls` is null for plain text.
  Transport(Socket socket, asio::ssl::context* tls);

  asio::any_io_executor executor() { return socket_.get_executor(); }
  bool is_tls() const { return tls_ != nullptr; }
  /// The client's IP address, if it has one.
  std::string address() const;

  // Each returns false if the connection is of no more use.
  asio::awaitable<bool> handshake(Deadline deadline, Side side = Side::server);
  /// Appends what has arrived to `buffer`.
  asio::awaitable<bool> read(std::string* buffer, Deadline deadline);
  asio::awaitable<bool> write(std::string bytes, Deadline deadline);

  /// Whether a read has failed because the client ended its side, which leaves ours open.
  bool input_ended() const { return input_ended_; }
  /// Ends our side alone.
  asio::awaitable<void> end_output();

  /// Ends our side, and discards what the client still sends for a moment. Closing with unread
  /// input would reset the connection, and the client might never see our answer.
  asio::awaitable<void> finish();

  /// Calls `gone` if the client hangs up, or sends anything more.
  void watch_peer(std::function<void()> gone);
  /// Ends that watch, before the client's next request is read.
  void stop_watching() { ++watch_; }
  void close();
  /// Closes so that a client on TCP sees an error.
  void break_off();

 private:
  void close_at(asio::steady_timer& watchdog, Deadline deadline);

  Socket socket_;
  std::unique_ptr<asio::ssl::stream<Socket&>> tls_;
  asio::steady_timer read_watchdog_;
  asio::steady_timer write_watchdog_;
  bool input_ended_ = false;
  /// Tells the present watch from those that were stopped.
  std::uint64_t watch_ = 0;
};

}  // namespace unclone::http
