// The agent's end of the control channel: a virtio-serial port, or the host's latest connection
// by vsock.
#pragma once

#include <poll.h>

#include <optional>
#include <string>

#include "base/io/fd.h"
#include "wire/codec.h"
#include "wire/frame.h"

namespace unclone::agent {

/// Never blocks: what the host has not yet taken waits in a queue.
class Port {
 public:
  static Result<Port> open();

  /// What to poll for. A serial port with no host is always "ready", so it is then left out, and
  /// must be tried again after kRetryMs.
  pollfd interest() const;
  bool needs_retry() const { return !has_host_; }
  static constexpr int kRetryMs = 10;

  /// When this is readable, `accept` moves to the new connection.
  pollfd arrivals() const { return {listener_.get(), POLLIN, 0}; }
  void accept();

  void receive();
  std::optional<wire::Frame> next_call();

  template <class Reply>
  void reply(std::uint32_t call, const Result<Reply>& result) {
    if (result) {
      queue_ += wire::to_bytes({wire::Kind::reply, call, wire::encode(*result)});
    } else {
      queue_ += wire::to_bytes({wire::Kind::failure, call, wire::encode(result.error())});
    }
  }
  /// Drops what is queued for the previous host, and queues `nonce` for the new one.
  void start_over(std::string_view nonce) { queue_ = nonce; }
  void flush();

  /// Lets go of the memory that earlier calls and replies were in.
  void forget_past();

 private:
  Port(Fd device, Fd listener) : device_(std::move(device)), listener_(std::move(listener)) {}

  Fd device_;
  /// Closed with a serial port.
  Fd listener_;
  bool has_host_ = true;
  wire::FrameReader reader_;
  std::string inbox_ = std::string(std::size_t{32} << 10, '\0');
  std::string queue_;
};

}  // namespace unclone::agent
