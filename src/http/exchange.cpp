#include "http/exchange.h"

#include <boost/asio/co_spawn.hpp>

#include "base/text/text.h"
#include "http/headers.h"

namespace unclone::http {

Exchange::Exchange(const Application& application, Begun begun, Response response)
    : application_(&application),
      request_(std::move(begun.request)),
      request_parser_(std::move(begun.parser)),
      start_(begun.start),
      bridge_(std::move(begun.client), std::move(response.relay->server), std::move(begun.input)),
      response_(std::move(response)),
      decision_(bridge_.client().executor()) {
  // In HTTP/2 the client's later requests, and their credentials, would pass unseen.
  const bool hides_requests = has_token(request_->header_list, "upgrade", "h2c");
  if (request_parser_->done() && !request_parser_->is_old() && !hides_requests)
    upgrade_ = upgrade_of(*request_);
}

asio::awaitable<bool> Exchange::run() {
  asio::co_spawn(bridge_.client().executor(), inbound(),
                 [self = shared_from_this()](const std::exception_ptr&) {
                   self->bridge_.note_inbound_over();
                 });
  bool keep_alive = false;
  if (response_.status == 101) {
    std::string head = format_response(*request_, response_, true);
    co_await tunnel(std::move(head));
  } else {
    keep_alive = co_await answer();
  }
  if (switched_) co_return false;

  decision_.close();
  if (request_passed_) bridge_.hang_up(client_gone().value());
  if (!keep_alive) co_await bridge_.client().end_output();
  // A client may not look at an early answer until it has sent all of its body.
  const Milliseconds linger = request_passed_ ? 2s : 30s;
  const bool joined = co_await bridge_.join(keep_alive ? kIdleTime : linger);
  co_return joined&& keep_alive;
}

asio::awaitable<void> Exchange::inbound() {
  const bool raw = response_.status == 101;
  if (!raw) {
    const Result<void> passed = co_await pass_request();
    if (!passed) co_return bridge_.hang_up(passed.error());
  }
  if (raw || !upgrade_.empty()) co_await decision_.take(Deadline::never());
  if (switched_) {
    co_await bridge_.tunnel_in();
  } else if (bridge_.input().empty()) {
    // This ends with the start of the client's next request, or tells that it has gone.
    const bool open = co_await bridge_.read();
    if (!open) bridge_.hang_up(client_gone().value());
  }
}

std::string Exchange::request_head() const {
  HeaderList headers = end_to_end(request_->header_list);
  response_.relay->edit_request(headers);
  if (request_parser_->chunked()) headers.push_back({"Transfer-Encoding", "chunked"});
  if (const std::optional<std::uint64_t> length = request_parser_->length())
    headers.push_back({"Content-Length", std::to_string(*length)});
  if (!upgrade_.empty()) headers.push_back({"Upgrade", upgrade_});
  headers.push_back({"Connection", upgrade_.empty() ? "close" : "Upgrade"});
  return format_head(fmt::format("{} {} HTTP/1.1", request_->method, request_->target), headers);
}

/// Fails only for the client's faults. If the server takes no more, the rest is read and dropped.
asio::awaitable<Result<void>> Exchange::pass_request() {
  const bool chunked = request_parser_->chunked();
  std::string output = request_head();
  // That of a request which was read whole before it turned out to be another node's.
  if (!request_->body.empty()) output += chunked ? format_chunk(request_->body) : request_->body;
  for (bool taken = true;;) {
    std::string data;
    const Result<void> parsed = request_parser_->read_body(bridge_.input(), data);
    if (!parsed) co_return parsed;
    output += chunked && !data.empty() ? format_chunk(data) : data;
    if (chunked && request_parser_->done()) output += format_chunk({});
    if (taken && !output.empty()) taken = co_await bridge_.send(std::move(output), false);
    output = {};
    if (request_parser_->done()) {
      request_passed_ = taken;
      co_return parsed;
    }
    const bool more = co_await bridge_.read();
    if (!more) co_return client_gone();
  }
}

/// Returns whether the connection can be kept.
asio::awaitable<bool> Exchange::answer() {
  bridge_.set_patience(response_.relay->patience);
  const Result<void> begun = co_await read_final_head();
  bridge_.set_patience(kStallTime);
  if (begun && head_.status != 101) co_return co_await pass_response();
  if (begun) {
    HeaderList own = {{"Connection", "Upgrade"}};
    for (const std::string_view protocol : values_of(head_.headers, "upgrade"))
      own.push_back({"Upgrade", std::string(protocol)});
    std::string output = response_head(own) + std::exchange(from_server_, {});
    co_await tunnel(std::move(output));
    co_return false;
  }
  bridge_.hang_up(begun.error());
  if (begun.error().fault == Fault::interrupted) co_return false;
  const Response refusal = application_->refuse(*request_, begun.error());
  note(refusal.status);
  std::string output = format_response(*request_, refusal, false);
  co_await bridge_.write(std::move(output));
  co_return false;
}

asio::awaitable<Result<void>> Exchange::read_final_head() {
  constexpr int kMostInterim = 100;
  const bool takes_interim = !request_parser_->is_old();
  std::string interim;
  if (takes_interim && has_token(request_->header_list, "expect", "100-continue"))
    interim = "HTTP/1.1 100 Continue\r\n\r\n";
  for (int count = 0; count <= kMostInterim; ++count) {
    const bool written = co_await bridge_.write(interim);
    if (!written) co_return client_gone();
    const Result<void> read = co_await read_head();
    if (!read || head_.status >= 200) co_return read;
    if (head_.status == 101 && !upgrade_.empty()) co_return read;
    if (head_.status == 101) co_return fail(Fault::guest, "the server switched protocols unasked");
    if (takes_interim) interim = response_head({});
  }
  co_return fail(Fault::guest, "the server sent more than {} interim answers", kMostInterim);
}

asio::awaitable<Result<void>> Exchange::read_head() {
  response_parser_ = std::make_unique<ResponseParser>(request_->method);
  for (;;) {
    const Result<bool> complete = response_parser_->read_head(from_server_, head_);
    if (!complete) co_return Failure(complete.error());
    if (*complete) co_return Result<void>();
    const Result<std::string> more = co_await bridge_.receive();
    if (!more) co_return Failure(more.error());
    if (more->empty())
      co_return fail(Fault::guest, "the server closed the connection without an answer");
    from_server_ += *more;
  }
}

std::string Exchange::response_head(const HeaderList& own) const {
  HeaderList headers = end_to_end(head_.headers);
  response_.relay->edit_response(headers);
  headers.insert(headers.end(), own.begin(), own.end());
  return format_head(fmt::format("HTTP/1.1 {} {}", head_.status, head_.reason), headers);
}

asio::awaitable<bool> Exchange::pass_response() {
  decision_.close();
  note(head_.status);
  const std::optional<std::uint64_t> length = response_parser_->length();
  const bool open_ended = !length && !response_parser_->done();
  const bool chunked = open_ended && !request_parser_->is_old();
  const bool keep_alive =
      request_passed_ && request_parser_->keep_alive() && !request_parser_->is_old();
  HeaderList own;
  if (length && head_.status != 204) own.push_back({"Content-Length", std::to_string(*length)});
  if (chunked) own.push_back({"Transfer-Encoding", "chunked"});
  if (!keep_alive) own.push_back({"Connection", "close"});

  std::string head = response_head(own);
  const bool whole = co_await pass_body(std::move(head), chunked);
  if (whole) {
    bridge_.note_whole();
    co_return keep_alive;
  }
  bridge_.hang_up(client_gone().value());
  // Nothing else would tell this client that the body was cut.
  if (open_ended && !chunked) bridge_.client().break_off();
  co_return false;
}

/// `output` goes first. Returns whether the client has got all of the body.
asio::awaitable<bool> Exchange::pass_body(std::string output, bool chunked) {
  for (;;) {
    std::string data;
    const Result<void> parsed = response_parser_->read_body(from_server_, data);
    const bool done = response_parser_->done();
    output += chunked && !data.empty() ? format_chunk(data) : data;
    if (chunked && done) output += format_chunk({});
    const bool written = co_await bridge_.write(std::move(output));
    output = {};
    if (!written || !parsed || done) co_return written&& done;
    const Result<std::string> more = co_await bridge_.receive();
    if (!more || (more->empty() && !response_parser_->read_end())) co_return false;
    from_server_ += *more;
  }
}

asio::awaitable<void> Exchange::tunnel(std::string head) {
  note(101);
  switched_ = true;
  decision_.close();
  return bridge_.tunnel_out(std::move(head));
}

void Exchange::note(unsigned status) const {
  application_->note(*request_, status, Clock::now() - start_);
}

}  // namespace unclone::http
