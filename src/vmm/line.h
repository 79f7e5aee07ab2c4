// The host's end of the byte stream to an agent. It lasts as long as the VM, even where a capture
// ends the connection that carries it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/io/fd.h"

namespace unclone::vmm {

class Line {
 public:
  /// Runs on the I/O thread with the bytes that came, and one last time with the reason why no more
  /// will. Returning false hangs up.
  using Receiver = std::function<bool(const Result<std::string_view>& bytes)>;

  Line() = default;
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  /// The receiver is not called once this has returned.
  virtual ~Line() = default;

  /// Once, before anything is sent.
  virtual void listen(Receiver receiver) = 0;
  /// Queues `bytes`, which are wiped once sent.
  virtual void send(std::string bytes) = 0;
};

/// What a receiver hears when the other end is gone.
inline Failure guest_has_stopped() {
  return Failure(Error{Fault::guest, "the guest has stopped", EPIPE});
}

inline bool is_hang_up(const Error& error) {
  return error.error_number == EPIPE;
}

/// A line that is one connection.
std::unique_ptr<Line> line_on(Fd connection);

}  // namespace unclone::vmm
