#include "net/proxy/stream.h"

#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <array>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace unclone::net {
namespace {

constexpr std::size_t kLargestRead = std::size_t{64} << 10;

void set_option(const Fd& socket, int level, int name, const auto& value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

boost::asio::ip::address address_at(const Fd& socket, decltype(::getsockname)* ask) {
  boost::asio::ip::tcp::endpoint end;
  auto size = static_cast<socklen_t>(end.capacity());
  ask(socket.get(), end.data(), &size);
  return end.address();
}

Failure tls_failure(const SSL* tls) {
  const long verdict = SSL_get_verify_result(tls);
  const char* const cause = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  if (verdict != X509_V_OK)
    return fail(Fault::denied, "its certificate is not valid: {}",
                X509_verify_cert_error_string(verdict));
  return fail(Fault::unavailable, "TLS fails: {}", cause != nullptr ? cause : "no cause is given");
}

}  // namespace

Result<Alarm> Alarm::create() {
  Alarm alarm;
  alarm.event_ = Fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!alarm.event_) return fail_errno("make an event");
  return alarm;
}

void Alarm::ring() const {
  ::eventfd_write(event_.get(), 1);
}

Result<void> Alarm::wait(std::span<pollfd> sockets, Deadline deadline) const {
  std::vector<pollfd> all(sockets.begin(), sockets.end());
  all.push_back({event_.get(), POLLIN, 0});
  while (::poll(all.data(), all.size(), deadline.poll_timeout()) <= 0 && !deadline.passed()) {
  }
  if (all.back().revents != 0) return fail(Fault::interrupted, "the connection was cut");
  if (deadline.passed()) return fail(Fault::timeout, "it does not answer in time");
  std::copy_n(all.begin(), sockets.size(), sockets.begin());
  return {};
}

Stream::Stream(Fd socket, const Alarm& alarm) : socket_(std::move(socket)), alarm_(&alarm) {
  constexpr int kIdleSeconds = 60;
  set_option(socket_, SOL_SOCKET, SO_LINGER, linger{1, 0});
  set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, kIdleSeconds);
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  // What a peer does not take must stop its sender, and not fill the host's memory.
  set_option(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, static_cast<int>(4 * kLargestRead));
}

Result<Stream> Stream::connect(const Range& address, std::uint16_t port, const Alarm& alarm,
                               Deadline deadline) {
  const boost::asio::ip::tcp::endpoint to(boost::asio::ip::make_address(address.address()), port);
  Stream stream(Fd(::socket(to.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
                alarm);
  const int socket = stream.socket_.get();
  if (socket < 0 || (::connect(socket, to.data(), static_cast<socklen_t>(to.size())) != 0 &&
                     errno != EINPROGRESS)) {
    return fail_errno("connect");
  }
  std::array connected{pollfd{socket, POLLOUT, 0}};
  TRY(alarm.wait(connected, deadline));
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return system_failure(error, "connect");
  return stream;
}

bool Stream::leads_home() const {
  return address_at(socket_, ::getsockname) == address_at(socket_, ::getpeername);
}

void Stream::receive_raw(std::string& into) {
  std::array<char, kLargestRead> piece;  // NOLINT(*-member-init): this is the busiest path
  const ssize_t size = ::recv(socket_.get(), piece.data(), piece.size(), 0);
  if (size > 0) into.append(piece.data(), static_cast<std::size_t>(size));
  if (size < 0 && errno != EAGAIN) is_broken_ = true;
  if (size == 0 || is_broken_) has_ended_ = true;
}

void Stream::receive(std::string& into) {
  if (!tls_) return receive_raw(into);
  std::string records;
  receive_raw(records);
  BIO_write(SSL_get_rbio(tls_.get()), records.data(), static_cast<int>(records.size()));
  decrypt(into);
}

void Stream::decrypt(std::string& into) {
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> piece;  // NOLINT(*-member-init)
  for (std::size_t size = 0; SSL_read_ex(tls_.get(), piece.data(), piece.size(), &size) == 1;)
    into.append(piece.data(), size);
  const int outcome = SSL_get_error(tls_.get(), 0);
  if (outcome == SSL_ERROR_WANT_READ) return;
  ERR_clear_error();
  has_ended_ = true;
  is_broken_ = is_broken_ || outcome != SSL_ERROR_ZERO_RETURN;
}

void Stream::send(std::string& from) {
  if (is_output_ending_) from.clear();
  if (!tls_) {
    outbox_ += from;
  } else if (!from.empty() &&
             SSL_write(tls_.get(), from.data(), static_cast<int>(from.size())) <= 0) {
    ERR_clear_error();
  }
  from.clear();
  flush();
}

void Stream::flush() {
  if (tls_) {
    BIO* const records = SSL_get_wbio(tls_.get());
    char* start = nullptr;
    const long size = BIO_ctrl(records, BIO_CTRL_INFO, 0, static_cast<void*>(&start));
    if (size > 0) {
      outbox_.append(start, static_cast<std::size_t>(size));
      BIO_ctrl(records, BIO_CTRL_RESET, 0, nullptr);
    }
  }
  if (outbox_.empty()) return;
  const ssize_t sent = ::send(socket_.get(), outbox_.data(), outbox_.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return;
  // A peer that takes no more may have said why, so its input is still read.
  if (sent < 0) is_broken_ = true;
  outbox_.erase(0, static_cast<std::size_t>(sent));
  if (outbox_.empty() && is_output_ending_) ::shutdown(socket_.get(), SHUT_WR);
}

void Stream::end_output() {
  if (std::exchange(is_output_ending_, true)) return;
  if (tls_ && SSL_shutdown(tls_.get()) < 0) ERR_clear_error();
  flush();
  if (outbox_.empty()) ::shutdown(socket_.get(), SHUT_WR);
}

pollfd Stream::interest(bool reads) const {
  const int events = (reads && !has_ended_ ? POLLIN : 0) | (outbox_.empty() ? 0 : POLLOUT);
  return {events != 0 ? socket_.get() : -1, static_cast<short>(events), 0};
}

Result<void> Stream::drain(Deadline deadline) {
  for (flush(); !outbox_.empty(); flush()) {
    std::array writable{interest(false)};
    TRY(alarm_->wait(writable, deadline));
  }
  return {};
}

void Stream::deliver(Deadline deadline) {
  if (!drain(deadline)) return;
  // No event tells of this.
  for (int queued = 0; !is_broken_ && !deadline.passed() &&
                       ::ioctl(socket_.get(), TIOCOUTQ, &queued) == 0 && queued > 0;) {
    if (alarm_->wait({}, 5ms).error().fault != Fault::timeout) return;
  }
}

Result<void> Stream::await_more(std::string& into, Deadline deadline) {
  TRY(drain(deadline));
  for (const std::size_t before = into.size(); into.size() == before; receive_raw(into)) {
    if (has_ended_) return fail(Fault::unavailable, "it has hung up");
    std::array readable{interest(true)};
    TRY(alarm_->wait(readable, deadline));
  }
  return {};
}

Result<void> Stream::start_tls(Tls tls, std::string_view early, Deadline deadline) {
  tls_ = std::move(tls);
  SSL_set_bio(tls_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  for (std::string records(early);;) {
    BIO_write(SSL_get_rbio(tls_.get()), records.data(), static_cast<int>(records.size()));
    records.clear();
    const int outcome = SSL_get_error(tls_.get(), SSL_do_handshake(tls_.get()));
    flush();
    if (outcome == SSL_ERROR_NONE) return {};
    if (outcome != SSL_ERROR_WANT_READ) return tls_failure(tls_.get());
    TRY(await_more(records, deadline));
  }
}

void Stream::finish(Deadline deadline) {
  end_output();
  if (!drain(deadline)) return;
  set_option(socket_, SOL_SOCKET, SO_LINGER, linger{0, 0});
  // Closing with unread input would be a reset all the same.
  const Deadline patience = 2s;
  for (std::string unread; await_more(unread, patience);) unread.clear();
}

std::string_view Stream::application_protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  if (tls_) SSL_get0_alpn_selected(tls_.get(), &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

}  // namespace unclone::net
