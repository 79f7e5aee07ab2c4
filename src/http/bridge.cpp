#include "http/bridge.h"

#include "base/text/units.h"

namespace unclone::http {

Bridge::Bridge(std::shared_ptr<Transport> client, std::shared_ptr<Upstream> server,
               std::string input)
    : client_(std::move(client)),
      server_(std::move(server)),
      input_(std::move(input)),
      received_(std::make_shared<Mailbox<Result<std::string>>>(client_->executor())),
      taken_(std::make_shared<Mailbox<Result<void>>>(client_->executor())),
      inbound_end_(client_->executor()) {}

void Bridge::set_patience(Milliseconds patience) {
  patience_ = patience;
  stall_ = patience;
}

void Bridge::hang_up(Error cause) {
  if (!server_) return;
  cause_ = std::move(cause);
  server_.reset();
  received_->close();
  taken_->close();
}

void Bridge::note_whole() {
  if (server_) server_->end_in_order();
}

asio::awaitable<bool> Bridge::read() {
  return client_->read(&input_, Deadline::never());
}

asio::awaitable<bool> Bridge::send(std::string data, bool last) {
  for (std::size_t at = 0; server_;) {
    std::string piece = data.substr(at, Upstream::kLargestPiece);
    at += piece.size();
    server_->send(std::move(piece), last && at == data.size(), taken_->slot());
    const std::optional<Result<void>> taken = co_await taken_->take(Deadline::never());
    if (!taken || !*taken) break;
    stall_ = patience_;
    if (at == data.size()) co_return true;
  }
  co_return false;
}

asio::awaitable<void> Bridge::tunnel_in() {
  for (bool open = true;;) {
    if (!input_.empty() || !open) {
      std::string piece = std::exchange(input_, {});
      const bool sent = co_await send(std::move(piece), !open);
      // After a failure, what the server has already sent is still to be passed on.
      if (!sent || !open) co_return;
    }
    open = co_await read();
    if (!open && !client_->input_ended()) co_return hang_up(client_gone().value());
  }
}

void Bridge::note_inbound_over() {
  inbound_over_ = true;
  inbound_end_.close();
}

asio::awaitable<Result<std::string>> Bridge::receive() {
  if (server_) server_->receive(received_->slot());
  // The other direction may move the deadline.
  while (server_) {
    std::optional<Result<std::string>> piece = co_await received_->take(stall_);
    if (piece) {
      stall_ = patience_;
      co_return std::move(*piece);
    }
    if (stall_.passed()) {
      hang_up({Fault::timeout,
               fmt::format("the server did not answer within {}", format_duration(patience_))});
    }
  }
  co_return Failure(cause_);
}

asio::awaitable<bool> Bridge::write(std::string bytes) {
  if (bytes.empty()) co_return true;
  const bool written = co_await client_->write(std::move(bytes), kStallTime);
  stall_ = patience_;
  co_return written;
}

asio::awaitable<void> Bridge::tunnel_out(std::string first) {
  bool going = co_await write(std::move(first));
  while (going) {
    Result<std::string> piece = co_await receive();
    if (piece && piece->empty()) break;
    going = piece.has_value();
    if (going) going = co_await write(std::move(*piece));
  }
  if (going) co_await client_->end_output();
  while (going && !inbound_over_) {
    co_await inbound_end_.take(stall_);
    going = !stall_.passed();
  }
  if (going) {
    note_whole();
  } else {
    client_->break_off();
  }
  co_await join(0s);
}

asio::awaitable<bool> Bridge::join(Deadline deadline) {
  co_await inbound_end_.take(deadline);
  const bool in_time = inbound_over_;
  hang_up(client_gone().value());
  if (!in_time) client_->close();
  co_await inbound_end_.take(Deadline::never());
  co_return in_time;
}

}  // namespace unclone::http
