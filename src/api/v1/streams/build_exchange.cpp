#include "api/v1/streams/build_exchange.h"

#include <array>

#include "api/v1/call.h"

namespace unclone::api::v1 {

class BuildExchange::Upload final : public http::Sink {
 public:
  explicit Upload(std::shared_ptr<BuildExchange> exchange) : exchange_(std::move(exchange)) {}

  void write(std::string piece, bool last, Taken taken) override {
    const std::scoped_lock lock(exchange_->mutex_);
    if (exchange_->refusal_) return taken(Failure(*exchange_->refusal_));
    exchange_->piece_ = std::move(piece);
    exchange_->is_last_ = last;
    exchange_->taken_ = std::move(taken);
    exchange_->arrived_.notify_one();
  }

 private:
  std::shared_ptr<BuildExchange> exchange_;
};

class BuildExchange::Log final : public http::Source {
 public:
  explicit Log(std::shared_ptr<BuildExchange> exchange) : exchange_(std::move(exchange)) {}
  ~Log() override {
    exchange_->stop_.request_stop();
    const std::scoped_lock lock(exchange_->mutex_);
    exchange_->waiting_ = nullptr;
  }

  void next(Deliver deliver) override {
    const std::scoped_lock lock(exchange_->mutex_);
    exchange_->waiting_ = std::move(deliver);
    exchange_->deliver();
  }

 private:
  std::shared_ptr<BuildExchange> exchange_;
};

std::shared_ptr<http::Sink> BuildExchange::sink() {
  return std::make_shared<Upload>(shared_from_this());
}

std::shared_ptr<http::Source> BuildExchange::source() {
  return std::make_shared<Log>(shared_from_this());
}

Result<std::string> BuildExchange::read() {
  constexpr Milliseconds kLongestSilence = 2min;
  std::unique_lock lock(mutex_);
  while (piece_ || !is_last_) {
    if (!arrived_.wait_for(lock, stop(), kLongestSilence, [&] { return piece_.has_value(); })) {
      return fail(Fault::timeout, "the rest of the request did not come");
    }
    std::string piece = std::exchange(piece_, std::nullopt).value_or("");
    if (!is_last_) std::exchange(taken_, nullptr)({});
    if (!piece.empty()) return piece;
  }
  return std::string();
}

void BuildExchange::accept() {
  const std::scoped_lock lock(mutex_);
  accepted_ = true;
  std::exchange(taken_, nullptr)({});
}

void BuildExchange::tell(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  if (backlog_.size() >= kLargestBacklog) {
    ++left_out_;
    return;
  }
  note_left_out();
  backlog_ += line;
  deliver();
}

Progress BuildExchange::progress() {
  return [this](Tell kind, std::string_view text) {
    constexpr std::array kTypes = {"step", "output", "warning"};
    tell(to_text({{"type", kTypes.at(static_cast<std::size_t>(kind))}, {"text", text}}));
  };
}

void BuildExchange::finish(const std::string& last_line) {
  const std::scoped_lock lock(mutex_);
  note_left_out();
  backlog_ += last_line;
  finished_ = true;
  deliver();
}

void BuildExchange::finish(const Error& error) {
  if (accepted_) return finish(error_line(error));
  const std::scoped_lock lock(mutex_);
  refusal_ = error;
  if (taken_) std::exchange(taken_, nullptr)(Failure(error));
}

void BuildExchange::note_left_out() {
  if (left_out_ == 0) return;
  backlog_ += to_text({{"type", "step"},
                       {"text", fmt::format("{} lines were left out, as they were not read in time",
                                            std::exchange(left_out_, 0))}});
}

void BuildExchange::deliver() {
  if (!waiting_ || (backlog_.empty() && !finished_)) return;
  const http::Source::Deliver waiting = std::exchange(waiting_, nullptr);
  if (backlog_.empty()) return waiting(std::nullopt);
  waiting(std::exchange(backlog_, {}));
}

}  // namespace unclone::api::v1
