#include "vmm/firecracker/vsock_line.h"

#include <deque>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/io/byte_stream.h"
#include "base/io/io_thread.h"
#include "base/io/unix_socket.h"
#include "base/secret.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace unclone::vmm::firecracker {
namespace {

constexpr Milliseconds kRedialPause = 5ms;
constexpr std::size_t kMostWaiting = 64 * kMiB;

/// Used on the I/O thread alone.
class Caller : public std::enable_shared_from_this<Caller> {
 public:
  explicit Caller(Destination destination) : destination_(std::move(destination)) {}

  void start(Line::Receiver receiver) {
    receiver_ = std::move(receiver);
    redial();
  }

  void redial() {
    if (!receiver_) return;
    if (is_answered_) {
      stream_->catch_up();
      is_answered_ = false;
      former_stream_ = std::move(stream_);
    }
    silence_ = destination_.silence;
    refused_since_.reset();
    dial();
  }

  void send(std::string bytes) {
    if (is_answered_) return stream_->send(std::move(bytes));
    if (!receiver_) return wipe(bytes);
    waiting_bytes_ += bytes.size();
    waiting_.push_back(std::move(bytes));
    if (waiting_bytes_ > kMostWaiting) end(fail(Fault::guest, "the guest does not answer"));
  }

  void close() {
    stop();
    stream_.reset();
    former_stream_.reset();
  }

 private:
  void dial() {
    const unsigned number = ++attempts_;
    timer_.cancel();
    stream_.reset();
    received_.clear();
    if (!receiver_) return;
    Result<Fd> connection = destination_.connect();
    if (!connection && nobody_listens(connection.error())) return end(guest_has_stopped());
    if (!connection) return dial_after(kRedialPause);
    stream_ = std::make_unique<ByteStream>(
        *std::move(connection), [this, number](std::string_view bytes) {
          return number != attempts_ || (is_answered_ ? pass_on(bytes) : await_answer(bytes));
        });
    stream_->send(fmt::format("CONNECT {}\n", destination_.agent.port));
    if (silence_) dial_after(std::exchange(*silence_, 2 * *silence_));
  }

  void dial_after(Milliseconds delay) {
    timer_.expires_after(delay);
    timer_.async_wait([self = shared_from_this(), number = attempts_](auto cancelled) {
      if (!cancelled && number == self->attempts_ && !self->is_answered_) self->dial();
    });
  }

  bool await_answer(std::string_view bytes) {
    if (!receiver_) return false;
    if (bytes.empty()) {
      note_refusal();
      return false;
    }
    received_ += bytes;
    const auto start = check_greeting(received_, destination_.agent);
    if (!start) {
      end(Failure(start.error()));
      return false;
    }
    if (!*start) return true;
    is_answered_ = true;
    timer_.cancel();
    former_stream_.reset();
    for (std::string& waited : std::exchange(waiting_, {})) stream_->send(std::move(waited));
    waiting_bytes_ = 0;
    return **start == received_.size() || pass_on(std::string_view(received_).substr(**start));
  }

  void note_refusal() {
    if (!refused_since_) refused_since_ = Clock::now();
    if (destination_.refusals && time_since(*refused_since_) > *destination_.refusals) {
      return end(fail(Fault::guest, "no agent listens at vsock {}, the address in the snapshot",
                      destination_.agent.text()));
    }
    silence_ = destination_.silence;
    dial_after(kRedialPause);
  }

  bool pass_on(std::string_view bytes) {
    if (bytes.empty()) {
      end(guest_has_stopped());
    } else if (!receiver_(bytes)) {
      stop();
    }
    return is_answered_;
  }

  void end(const Failure& cause) {
    const Line::Receiver receiver = std::move(receiver_);
    stop();
    if (receiver) receiver(cause);
  }

  /// Leaves the links, as it may be one of them that calls.
  void stop() {
    receiver_ = nullptr;
    is_answered_ = false;
    timer_.cancel();
    for (std::string& waited : std::exchange(waiting_, {})) wipe(waited);
  }

  const Destination destination_;
  Line::Receiver receiver_;
  boost::asio::steady_timer timer_{io_context()};

  unsigned attempts_ = 0;
  std::unique_ptr<ByteStream> stream_;
  /// Stays open until the next is answered: by its end the agent knows that the reset is over.
  std::unique_ptr<ByteStream> former_stream_;
  std::string received_;
  bool is_answered_ = false;
  std::optional<Milliseconds> silence_;
  std::optional<Clock::time_point> refused_since_;

  std::deque<std::string> waiting_;
  std::size_t waiting_bytes_ = 0;
};

class DialledLine final : public Line {
 public:
  explicit DialledLine(std::shared_ptr<Caller> caller) : caller_(std::move(caller)) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): only for want of memory
  ~DialledLine() override {
    run_on_io_thread([this] { caller_->close(); });
  }

  void listen(Receiver receiver) override {
    boost::asio::post(io_context(), [caller = caller_, receiver = std::move(receiver)]() mutable {
      caller->start(std::move(receiver));
    });
  }

  void send(std::string bytes) override {
    boost::asio::post(io_context(), [caller = caller_, bytes = std::move(bytes)]() mutable {
      caller->send(std::move(bytes));
    });
  }

 private:
  std::shared_ptr<Caller> caller_;
};

}  // namespace

VsockLine VsockLine::to(Destination destination) {
  const auto caller = std::make_shared<Caller>(std::move(destination));
  return {std::make_unique<DialledLine>(caller), [weak = std::weak_ptr(caller)] {
            run_on_io_thread([&] {
              if (const auto alive = weak.lock()) alive->redial();
            });
          }};
}

Result<std::optional<std::size_t>> check_greeting(std::string_view received,
                                                  wire::VsockAddress agent) {
  // Firecracker's "OK PORT", and then the agent's address.
  constexpr std::size_t kLongest = 64;
  const std::string_view head = received.substr(0, kLongest);
  const std::size_t first = head.find('\n');
  const std::size_t second = first == std::string_view::npos ? first : head.find('\n', first + 1);
  if (second == std::string_view::npos && head.size() < kLongest) return std::nullopt;
  if (second == std::string_view::npos || !head.starts_with("OK ")) {
    return fail(Fault::guest, "the guest answered a vsock connection with '{}'", printable(head));
  }
  const std::string_view address = head.substr(first + 1, second - first - 1);
  if (address == agent.text()) return second + 1;
  return fail(Fault::guest, "the snapshot has its agent at vsock {}, but the guest answers as {}",
              agent.text(), printable(address));
}

}  // namespace unclone::vmm::firecracker
