// What passes between the agent's own thread and its others.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <deque>
#include <mutex>

#include "base/io/fd.h"
#include "wire/frame.h"

namespace unclone::agent {

template <class Letter>
class Tray {
 public:
  bool works() const { return static_cast<bool>(filled_); }
  pollfd interest() const { return {filled_.get(), POLLIN, 0}; }

  void put(Letter letter) {
    std::unique_lock lock(mutex_);
    letters_.push_back(std::move(letter));
    lock.unlock();
    ::eventfd_write(filled_.get(), 1);
  }

  std::deque<Letter> take_all() {
    eventfd_t count = 0;
    ::eventfd_read(filled_.get(), &count);
    const std::scoped_lock lock(mutex_);
    return std::exchange(letters_, {});
  }

 private:
  Fd filled_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex_;
  std::deque<Letter> letters_;
};

struct Mailbox {
  struct Reply {
    /// A reply to an earlier host is dropped.
    std::uint64_t conversation = 0;
    wire::Frame frame;
  };

  Tray<wire::Frame> calls;
  Tray<Reply> replies;
};

}  // namespace unclone::agent
