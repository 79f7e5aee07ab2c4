#include "api/http/connection.h"

#include <boost/asio/this_coro.hpp>

#include "api/http/mailbox.h"
#include "base/text.h"

namespace unclone::http {
namespace {

constexpr std::size_t kShortBody = std::size_t{16} << 10;
constexpr Milliseconds kIdleTime = 2min;
constexpr Milliseconds kRequestTime = 30s;
/// A person may page through output, or type input, so a stream may stand still for long.
constexpr Milliseconds kStallTime = 1h;

Failure client_gone() {
  return fail(Fault::interrupted, "the client has gone");
}

Failure body_too_large() {
  return fail(Fault::too_large, "the request's body is larger than {} bytes", kLargestBody);
}

std::string format_response(const Response& response, bool keep_alive) {
  std::string text =
      fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason_phrase(response.status));
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  if (response.source) {
    text += "Transfer-Encoding: chunked\r\n";
  } else if (response.status != 204) {
    text += fmt::format("Content-Length: {}\r\n", response.body.size());
  }
  if (!keep_alive) text += "Connection: close\r\n";
  return text + "\r\n" + response.body;
}

Response call_handler(const Application& application,
                      const std::function<Response(const Request&)>& handler,
                      const Request& request) {
  try {
    return handler(request);
  } catch (const std::exception& surprise) {
    return application.refuse({Fault::internal, surprise.what()});
  }
}

}  // namespace

asio::awaitable<void> Connection::serve() {
  bool open = co_await transport_->handshake(kRequestTime);
  while (open) open = co_await serve_one();
  co_await transport_->finish();
}

asio::awaitable<bool> Connection::serve_one() {
  parser_ = std::make_unique<RequestParser>();
  request_ = std::make_shared<Request>();
  request_->from_owner = from_owner_;
  continued_ = false;
  if (input_.empty()) {
    const bool begun = co_await transport_->read(&input_, kIdleTime);
    if (!begun) co_return false;
  }
  const Clock::time_point start = Clock::now();
  Result<Response> produced = co_await produce();
  if (!produced && produced.error().fault == Fault::interrupted) co_return false;
  Response response = produced ? std::move(*produced) : application_->refuse(produced.error());
  response.sink.reset();
  application_->note(*request_, response.status, Clock::now() - start);

  const bool keep_alive =
      parser_->done() && parser_->keep_alive() && !response.source && request_->method != "HEAD";
  const bool sent = co_await transport_->write(format_response(response, keep_alive), kIdleTime);
  if (sent && response.source) co_await stream(response.source);
  co_return sent&& keep_alive;
}

asio::awaitable<Result<Response>> Connection::produce() {
  Result<void> step = co_await read_head();
  if (step && !application_->streams_body(*request_)) {
    const Deadline deadline = kRequestTime;
    if (parser_->announced_length() > kLargestBody) co_return body_too_large();
    if (parser_->announced_length() > kShortBody ||
        (parser_->announced_length() == 0 && !parser_->done())) {
      Result<Response> verdict = co_await run_handler(&application_->vet);
      if (!verdict || verdict->status >= 400) co_return verdict;
    }
    while (step && !parser_->done()) {
      step = co_await read_body(&request_->body, deadline);
      if (request_->body.size() > kLargestBody) co_return body_too_large();
    }
  }
  if (!step) co_return Failure(step.error());
  Result<Response> response = co_await run_handler(&application_->handle);
  if (response && response->sink) step = co_await upload(response->sink);
  if (!step) co_return Failure(step.error());
  co_return response;
}

asio::awaitable<Result<void>> Connection::read_head() {
  const Deadline deadline = kRequestTime;
  for (;;) {
    const Result<bool> complete = parser_->read_head(input_, *request_);
    if (!complete) co_return Failure(complete.error());
    if (*complete) co_return Result<void>();
    const bool more = co_await transport_->read(&input_, deadline);
    if (!more) co_return client_gone();
  }
}

/// Returns once it has added something, or the body has ended.
asio::awaitable<Result<void>> Connection::read_body(std::string* body, Deadline deadline) {
  if (!std::exchange(continued_, true) && to_lower(request_->headers["expect"]) == "100-continue") {
    std::string go_on = "HTTP/1.1 100 Continue\r\n\r\n";
    co_await transport_->write(std::move(go_on), deadline);
  }
  for (const std::size_t before = body->size();;) {
    const Result<void> parsed = parser_->read_body(input_, *body);
    if (!parsed || body->size() > before || parser_->done()) co_return parsed;
    const bool more = co_await transport_->read(&input_, deadline);
    if (!more) co_return client_gone();
  }
}

asio::awaitable<Result<Response>> Connection::run_handler(const Handler* handler) {
  const auto executor = co_await asio::this_coro::executor;
  const auto mailbox = std::make_shared<Mailbox<Response>>(executor);
  const bool started = handlers_->start(
      [application = application_, handler, request = request_, deliver = mailbox->slot()] {
        deliver(call_handler(*application, *handler, *request));
      });
  if (!started)
    co_return fail(Fault::busy, "the daemon is stopping, or has too many requests under way");
  std::optional<Response> response = co_await mailbox->take(Deadline::never());
  if (!response) co_return client_gone();
  co_return std::move(*response);
}

asio::awaitable<Result<void>> Connection::upload(std::shared_ptr<Sink> sink) {
  const auto executor = co_await asio::this_coro::executor;
  const auto mailbox = std::make_shared<Mailbox<Result<void>>>(executor);
  for (;;) {
    std::string piece;
    const Result<void> read = co_await read_body(&piece, kStallTime);
    if (!read) co_return read;
    sink->write(std::move(piece), parser_->done(), mailbox->slot());
    const std::optional<Result<void>> taken = co_await mailbox->take(kStallTime);
    if (!taken) co_return fail(Fault::timeout, "the sandbox does not take the data");
    if (!*taken || parser_->done()) co_return *taken;
  }
}

asio::awaitable<void> Connection::stream(std::shared_ptr<Source> source) {
  const auto executor = co_await asio::this_coro::executor;
  const auto mailbox = std::make_shared<Mailbox<Source::Piece>>(executor);
  transport_->watch_peer([mailbox] { mailbox->close(); });
  for (bool going = true; going;) {
    source->next(mailbox->slot());
    const std::optional<Source::Piece> piece = co_await mailbox->take(source->patience());
    if (!piece || !*piece) co_return transport_->close();
    const std::string data = (*piece)->value_or("");
    going = (*piece)->has_value();
    if (going && data.empty()) continue;  // An empty chunk would end the body.
    std::string chunk = fmt::format("{:x}\r\n{}\r\n", data.size(), data);
    const bool sent = co_await transport_->write(std::move(chunk), kStallTime);
    going = going && sent;
  }
}

}  // namespace unclone::http
