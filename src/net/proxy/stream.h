// One TCP connection of the egress proxy, plain or TLS, on a thread that may wait for it.
#pragma once

#include <poll.h>

#include <memory>
#include <span>

#include "base/deadline.h"
#include "base/io/fd.h"
#include "net/range.h"

struct ssl_st;

namespace unclone::net {

using Tls = std::unique_ptr<ssl_st, void (*)(ssl_st*)>;

/// Ends another thread's waits.
class Alarm {
 public:
  static Result<Alarm> create();

  void ring() const;
  /// Waits until one of `sockets` has an event. It fails at the deadline, and once it has rung.
  Result<void> wait(std::span<pollfd> sockets, Deadline deadline) const;

 private:
  Fd event_;
};

/// Its peer sees a reset when it is dropped, or when this process dies, unless it was `finish`ed.
class Stream {
 public:
  Stream(Fd socket, const Alarm& alarm);
  static Result<Stream> connect(const Range& address, std::uint16_t port, const Alarm& alarm,
                                Deadline deadline);

  /// Whether the peer has our own address, as a server on this host does.
  bool leads_home() const;

  // These do not wait.
  /// Appends what has arrived.
  void receive(std::string& into);
  /// Takes all of `from`, and sends what the socket has room for.
  void send(std::string& from);
  /// Ends our side, once all is sent.
  void end_output();
  std::size_t unsent() const { return outbox_.size(); }
  bool has_ended() const { return has_ended_; }
  /// It has ended, but not in order.
  bool is_broken() const { return is_broken_; }
  pollfd interest(bool reads) const;

  // These do.
  /// Sends all that is unsent, and appends at least a byte.
  Result<void> await_more(std::string& into, Deadline deadline);
  /// `early` is what has been received of the handshake.
  Result<void> start_tls(Tls tls, std::string_view early, Deadline deadline);
  /// Waits until the peer has all that was sent, so that a reset loses none of it.
  void deliver(Deadline deadline);
  /// Closes in order.
  void finish(Deadline deadline);

  /// The one that TLS's handshake has chosen, if any.
  std::string_view application_protocol() const;

 private:
  void receive_raw(std::string& into);
  void decrypt(std::string& into);
  void flush();
  Result<void> drain(Deadline deadline);

  Fd socket_;
  const Alarm* alarm_;
  Tls tls_{nullptr, nullptr};
  std::string outbox_;
  bool has_ended_ = false;
  bool is_broken_ = false;
  bool is_output_ending_ = false;
};

}  // namespace unclone::net
