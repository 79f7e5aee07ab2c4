// The agent's end of the control channel: a virtio-serial port, or the host's latest connection
// by vsock. In a guest with volumes, the way to the thread that has that end.
#pragma once

#include <poll.h>

#include <memory>
#include <optional>
#include <string>

#include "agent/mailbox.h"
#include "base/io/fd.h"
#include "wire/codec.h"
#include "wire/frame.h"

namespace unclone::agent {

/// Never blocks: what the host has not yet taken waits in a queue.
class Port {
 public:
  static Result<Port> open();
  explicit Port(std::shared_ptr<Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}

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
  static wire::Frame frame_for(std::uint32_t call, const Result<Reply>& result) {
    if (result) return {wire::Kind::reply, call, wire::encode(*result)};
    return {wire::Kind::failure, call, wire::encode(result.error())};
  }
  template <class Reply>
  void reply(std::uint32_t call, const Result<Reply>& result) {
    send(frame_for(call, result));
  }
  void send(wire::Frame frame);
  /// Drops what is queued for the previous host, and queues `nonce` for the new one.
  void start_over(std::string_view nonce);
  void flush();

  /// Lets go of the memory that earlier calls and replies were in.
  void forget_past();

 private:
  Port(Fd device, Fd listener) : device_(std::move(device)), listener_(std::move(listener)) {}

  std::shared_ptr<Mailbox> mailbox_;
  std::deque<wire::Frame> calls_;
  std::uint64_t conversation_ = 0;

  Fd device_;
  /// Closed with a serial port.
  Fd listener_;
  bool has_host_ = true;
  wire::FrameReader reader_;
  std::string inbox_ = std::string(std::size_t{32} << 10, '\0');
  std::string queue_;
};

}  // namespace unclone::agent
