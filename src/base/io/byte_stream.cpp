#include "base/io/byte_stream.h"

#include <unistd.h>

#include <array>
#include <deque>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>

#include "base/io/io_thread.h"
#include "base/secret.h"
#include "base/text/units.h"

namespace unclone {

namespace asio = boost::asio;

class ByteStream::Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(Fd stream, Receiver receiver)
      : descriptor_(io_context(), stream.release()), receiver_(std::move(receiver)) {}

  // One read for each turn of the loop, so that a flood delays no other stream.
  void listen() {
    if (!receiver_) return;
    const auto again = [self = shared_from_this()](auto... /*outcome*/) { self->listen(); };
    if (read_once()) {
      asio::post(io_context(), again);
    } else if (receiver_) {
      descriptor_.async_wait(asio::posix::descriptor_base::wait_read, again);
    }
  }

  bool read_once() {
    static std::array<char, 64 * kKiB> buffer;  // There is one I/O thread.
    if (!receiver_) return false;
    const ssize_t got = ::read(descriptor_.native_handle(), buffer.data(), buffer.size());
    if (got < 0 && errno == EAGAIN) return false;
    if (got > 0 && receiver_({buffer.data(), static_cast<std::size_t>(got)})) return true;
    hang_up();
    return false;
  }

  void send(std::string bytes) {
    if (!receiver_) return;
    queued_bytes_ += bytes.size();
    queue_.push_back(std::move(bytes));
    if (queued_bytes_ > 64 * kMiB) return hang_up();
    if (queue_.size() == 1) write_next();
  }

  void close() {
    receiver_ = nullptr;
    boost::system::error_code ignored;
    std::ignore = descriptor_.close(ignored);
  }

 private:
  void write_next() {
    asio::async_write(descriptor_, asio::buffer(queue_.front()),
                      [self = shared_from_this()](boost::system::error_code error, std::size_t) {
                        self->written(error.failed());
                      });
  }

  void written(bool failed) {
    wipe(queue_.front());
    queued_bytes_ -= queue_.front().size();
    queue_.pop_front();
    if (failed) return hang_up();
    if (!queue_.empty()) write_next();
  }

  void hang_up() {
    const Receiver receiver = std::move(receiver_);
    close();
    if (receiver) receiver({});
  }

  asio::posix::stream_descriptor descriptor_;
  Receiver receiver_;
  std::deque<std::string> queue_;
  std::size_t queued_bytes_ = 0;
};

ByteStream::ByteStream(Fd stream, Receiver receiver) {
  set_nonblocking(stream);
  stream_ = std::make_shared<Stream>(std::move(stream), std::move(receiver));
  asio::post(io_context(), [stream = stream_] { stream->listen(); });
}

ByteStream::~ByteStream() {  // NOLINT(bugprone-exception-escape): only for want of memory
  run_on_io_thread([this] { stream_->close(); });
}

void ByteStream::send(std::string bytes) {
  asio::post(io_context(), [stream = stream_, bytes = std::move(bytes)]() mutable {
    stream->send(std::move(bytes));
  });
}

void ByteStream::catch_up() {
  constexpr int kMoreThanASocketHolds = 16;
  run_on_io_thread([this] {
    for (int reads = 0; reads < kMoreThanASocketHolds && stream_->read_once(); ++reads) {
    }
  });
}

}  // namespace unclone
