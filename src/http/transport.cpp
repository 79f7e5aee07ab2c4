#include "http/transport.h"

#include <netdb.h>
#include <netinet/tcp.h>

#include <array>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "http/mailbox.h"

namespace unclone::http {

using boost::system::error_code;

void keep_watch_on(int socket) {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_KEEPCNT, 4);
}

Transport::Transport(Socket socket, asio::ssl::context* tls)
    : socket_(std::move(socket)), read_watchdog_(executor()), write_watchdog_(executor()) {
  if (tls != nullptr) tls_ = std::make_unique<asio::ssl::stream<Socket&>>(socket_, *tls);
}

std::string Transport::address() const {
  error_code error;
  const Socket::endpoint_type peer = socket_.remote_endpoint(error);
  std::array<char, NI_MAXHOST> text{};
  if (error || peer.protocol().family() == AF_UNIX) return {};
  ::getnameinfo(peer.data(), static_cast<socklen_t>(peer.size()), text.data(), text.size(), nullptr,
                0, NI_NUMERICHOST);
  return text.data();
}

asio::awaitable<bool> Transport::handshake(Deadline deadline, Side side) {
  if (!tls_) co_return true;
  error_code error;
  close_at(read_watchdog_, deadline);
  using Role = asio::ssl::stream_base;
  const Role::handshake_type role = side == Side::server ? Role::server : Role::client;
  co_await tls_->async_handshake(role, asio::redirect_error(asio::use_awaitable, error));
  read_watchdog_.cancel();
  co_return !error;
}

asio::awaitable<bool> Transport::read(std::string* buffer, Deadline deadline) {
  constexpr std::size_t kPiece = std::size_t{64} << 10;
  const std::size_t before = buffer->size();
  buffer->resize(before + kPiece);
  const asio::mutable_buffer room(&(*buffer)[before], kPiece);
  error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  std::size_t got = 0;
  close_at(read_watchdog_, deadline);
  if (tls_) {
    got = co_await tls_->async_read_some(room, token);
  } else {
    got = co_await socket_.async_read_some(room, token);
  }
  read_watchdog_.cancel();
  input_ended_ = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
  buffer->resize(before + got);
  co_return !error;
}

asio::awaitable<bool> Transport::write(std::string bytes, Deadline deadline) {
  error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  close_at(write_watchdog_, deadline);
  if (tls_) {
    co_await asio::async_write(*tls_, asio::buffer(bytes), token);
  } else {
    co_await asio::async_write(socket_, asio::buffer(bytes), token);
  }
  write_watchdog_.cancel();
  co_return !error;
}

asio::awaitable<void> Transport::end_output() {
  if (tls_) {
    // The library would go on to wait for the client's notice, and lose what comes before it. It
    // writes ours before it returns, so for that moment it is told that the client's has come.
    SSL* const session = tls_->native_handle();
    const int before = SSL_get_shutdown(session);
    const auto sent = std::make_shared<Mailbox<error_code>>(executor());
    close_at(write_watchdog_, kStallTime);
    SSL_set_shutdown(session, before | SSL_RECEIVED_SHUTDOWN);
    tls_->async_shutdown(sent->slot());
    SSL_set_shutdown(session, before | SSL_SENT_SHUTDOWN);
    co_await sent->take(Deadline::never());
    write_watchdog_.cancel();
  }
  error_code ignored;
  std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
}

asio::awaitable<void> Transport::finish() {
  const Deadline deadline = 2s;
  error_code ignored;
  if (tls_) {
    close_at(read_watchdog_, deadline);
    co_await tls_->async_shutdown(asio::redirect_error(asio::use_awaitable, ignored));
    tls_.reset();
  }
  std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
  std::string discarded;
  for (bool open = true; open && !deadline.passed(); discarded.clear())
    open = co_await read(&discarded, deadline);
  close();
}

void Transport::watch_peer(std::function<void()> gone) {
  socket_.async_wait(Socket::wait_read, [self = shared_from_this(), watch = watch_,
                                         gone = std::move(gone)](error_code error) {
    if (watch != self->watch_) return;
    char byte = 0;
    // Readiness may be left over from the request, which has been read since.
    if (!error && ::recv(self->socket_.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
        errno == EAGAIN) {
      return self->watch_peer(gone);
    }
    gone();
  });
}

void Transport::close() {
  error_code ignored;
  std::ignore = socket_.close(ignored);
  read_watchdog_.cancel();
  write_watchdog_.cancel();
}

void Transport::break_off() {
  error_code ignored;
  std::ignore = socket_.set_option(Socket::linger(true, 0), ignored);
  close();
}

void Transport::close_at(asio::steady_timer& watchdog, Deadline deadline) {
  watchdog.expires_at(deadline.end());
  watchdog.async_wait([self = shared_from_this()](error_code cancelled) {
    if (!cancelled) self->close();
  });
}

}  // namespace unclone::http
