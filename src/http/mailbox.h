// Carries one value from any thread to a coroutine that waits for it.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/deadline.h"

namespace unclone::http {

template <class T>
class Mailbox : public std::enable_shared_from_this<Mailbox<T>> {
 public:
  explicit Mailbox(const boost::asio::any_io_executor& executor) : bell_(executor) {}

  /// What the other thread calls.
  std::function<void(T)> slot() {
    return [self = this->shared_from_this()](T value) {
      boost::asio::post(self->bell_.get_executor(), [self, value = std::move(value)]() mutable {
        self->value_ = std::move(value);
        self->bell_.cancel();
      });
    };
  }

  /// Ends this wait, and every later one.
  void close() {
    closed_ = true;
    bell_.cancel();
  }

  bool closed() const { return closed_; }

  /// Empty at the deadline, or once closed.
  boost::asio::awaitable<std::optional<T>> take(Deadline deadline) {
    if (!value_ && !closed_) {
      boost::system::error_code rung;
      bell_.expires_at(deadline.end());
      co_await bell_.async_wait(boost::asio::redirect_error(boost::asio::use_awaitable, rung));
    }
    co_return std::exchange(value_, std::nullopt);
  }

 private:
  boost::asio::steady_timer bell_;
  std::optional<T> value_;
  bool closed_ = false;
};

}  // namespace unclone::http
