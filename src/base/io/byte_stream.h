// A byte stream to a peer that may flood or stall, served by the I/O thread.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/io/fd.h"

namespace unclone {

class ByteStream {
 public:
  /// Runs on the I/O thread with the bytes that came, and one last time with none when the stream
  /// ends. Returning false hangs up.
  using Receiver = std::function<bool(std::string_view bytes)>;

  ByteStream(Fd stream, Receiver receiver);
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  /// The receiver is not called once this has returned.
  ~ByteStream();

  /// Queues `bytes`, which are wiped once sent. Hangs up on a peer that falls 64 MiB behind.
  void send(std::string bytes);
  /// Returns when the receiver has seen all that had arrived.
  void catch_up();

 private:
  class Stream;
  std::shared_ptr<Stream> stream_;
};

}  // namespace unclone
