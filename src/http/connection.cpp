#include "http/connection.h"

#include <boost/asio/this_coro.hpp>

#include "base/text/text.h"
#include "http/exchange.h"
#include "http/headers.h"
#include "http/mailbox.h"
#include "http/via.h"

namespace unclone::http {
namespace {

constexpr std::size_t kShortBody = std::size_t{16} << 10;
constexpr Milliseconds kRequestTime = 30s;

Failure body_too_large() {
  return fail(Fault::too_large, "the request's body is larger than {} bytes", kLargestBody);
}

Response call_handler(const Application& application,
                      const std::function<Response(const Request&)>& handler,
                      const Request& request) {
  try {
    return handler(request);
  } catch (const std::exception& surprise) {
    return application.refuse(request, {Fault::internal, surprise.what()});
  }
}

/// `under_way` ends with the request, as the connection's next one may be another caller's.
std::function<void(Condition)> cut_when_broken(
    ConditionWatch& watch, const std::shared_ptr<std::shared_ptr<Transport>>& under_way) {
  const std::weak_ptr request = under_way;
  const auto cut = [executor = (*under_way)->executor(), request] {
    asio::post(executor, [request] {
      if (const auto transport = request.lock()) (*transport)->break_off();
    });
  };
  return [&watch, request, cut](Condition condition) {
    watch.add(std::move(condition), request, cut);
  };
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
  request_->from_owner = origin_ == Origin::owner;
  request_->address = transport_->address();
  request_->over_tls = transport_->is_tls() || origin_ == Origin::tls_proxy;
  const auto under_way = std::make_shared<std::shared_ptr<Transport>>(transport_);
  request_->only_while = cut_when_broken(*conditions_, under_way);
  continued_ = false;
  if (input_.empty()) {
    const bool begun = co_await transport_->read(&input_, kIdleTime);
    if (!begun) co_return false;
  }
  const Clock::time_point start = Clock::now();
  Result<Response> produced = co_await produce();
  if (!produced && produced.error().fault == Fault::interrupted) co_return false;
  Response response =
      produced ? std::move(*produced) : application_->refuse(*request_, produced.error());
  if (response.relay) co_return co_await relay(&response, start);
  application_->note(*request_, response.status, Clock::now() - start);

  // After a request that was not understood, nobody knows where the next one begins.
  // A stream keeps its connection too: after "Connection: close", Node's fetch takes a body that
  // was cut for a whole one.
  const bool keep_alive = produced && parser_->done() && parser_->keep_alive() &&
                          !(response.source && parser_->is_old()) && request_->method != "HEAD";
  bool sent =
      co_await transport_->write(format_response(*request_, response, keep_alive), kIdleTime);
  if (sent && response.source) sent = co_await stream(response.source);
  co_return sent&& keep_alive;
}

asio::awaitable<Result<Response>> Connection::produce() {
  Result<void> step = co_await read_head();
  if (step && !application_->streams_body(*request_)) {
    const Deadline deadline = kRequestTime;
    const std::uint64_t announced = parser_->length().value_or(0);
    if (announced > kLargestBody) co_return body_too_large();
    if (announced > kShortBody || (announced == 0 && !parser_->done())) {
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
  if (!response || !response->sink) co_return response;
  const std::shared_ptr<Sink> sink = std::move(response->sink);
  step = co_await upload(sink);
  if (!step && step.error().fault == Fault::interrupted) co_return Failure(step.error());
  if (!step) response = application_->refuse(*request_, step.error());
  sink->conclude(step, *response);
  co_return response;
}

asio::awaitable<Result<void>> Connection::read_head() {
  const Deadline deadline = kRequestTime;
  for (;;) {
    const Result<bool> complete = parser_->read_head(input_, *request_);
    if (complete.value_or(false) && origin_ == Origin::node) read_via(*request_);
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

asio::awaitable<bool> Connection::relay(Response* response, Clock::time_point start) {
  Exchange::Begun begun{transport_, request_, std::move(parser_), std::move(input_), start};
  const auto exchange =
      std::make_shared<Exchange>(*application_, std::move(begun), std::move(*response));
  const bool keep_alive = co_await exchange->run();
  input_ = exchange->take_input();
  co_return keep_alive;
}

asio::awaitable<bool> Connection::stream(std::shared_ptr<Source> source) {
  const auto executor = co_await asio::this_coro::executor;
  const auto mailbox = std::make_shared<Mailbox<Source::Piece>>(executor);
  transport_->watch_peer([mailbox] { mailbox->close(); });
  for (bool asked = false;;) {
    if (!asked) source->next(mailbox->slot());
    const std::optional<Source::Piece> piece = co_await mailbox->take(source->patience());
    asked = !piece;
    std::optional<Source::Filler> part;
    if (piece && *piece) part = Source::Filler{(*piece)->value_or(""), !(*piece)->has_value()};
    if (!piece && !mailbox->closed()) part = source->filler();
    if (!part) break;
    // An empty chunk ends the body.
    std::string chunks = part->data.empty() ? std::string() : format_chunk(part->data);
    if (part->last) chunks += format_chunk({});
    if (chunks.empty()) continue;
    const bool sent = co_await transport_->write(std::move(chunks), kStallTime);
    if (!sent) break;
    if (!part->last) continue;
    transport_->stop_watching();
    co_return true;
  }
  if (source->resets()) transport_->break_off();
  transport_->close();
  co_return false;
}

}  // namespace unclone::http
