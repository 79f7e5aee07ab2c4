#include "http/tls_client.h"

#include <future>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "base/io/io_thread.h"
#include "base/io/wait.h"
#include "base/text/text.h"
#include "http/headers.h"
#include "http/parser.h"
#include "http/transport.h"

namespace unclone::http {
namespace {

Failure broken_off() {
  return fail(Fault::unavailable,
              "the connection to another node broke, so the request may have been carried out");
}

template <class T, class Done>
void on_io_thread(asio::awaitable<T> job, Done done) {
  asio::co_spawn(io_context(), std::move(job),
                 [done = std::move(done)](const std::exception_ptr& surprise, T outcome) {
                   done(surprise ? T(broken_off()) : std::move(outcome));
                 });
}

/// `start` is given a function, which it must have called once.
template <class T, class Start>
Result<T> await_outcome(Deadline deadline, const Start& start) {
  const auto promise = std::make_shared<std::promise<Result<T>>>();
  std::future<Result<T>> outcome = promise->get_future();
  start([promise](Result<T> value) { promise->set_value(std::move(value)); });
  if (outcome.wait_until(deadline.end()) != std::future_status::ready) return broken_off();
  return outcome.get();
}

struct TlsLine {
  std::shared_ptr<Transport> transport;
  bool has_answered = false;
};

asio::awaitable<Result<std::string>> read_piece(std::shared_ptr<TlsLine> line) {
  std::string piece;
  const bool open = co_await line->transport->read(&piece, Deadline::never());
  if (!open && !(line->transport->input_ended() && line->has_answered)) co_return broken_off();
  line->has_answered = true;
  co_return piece;
}

asio::awaitable<Result<void>> write_piece(std::shared_ptr<TlsLine> line, std::string piece,
                                          bool last) {
  bool written = true;
  if (!piece.empty()) written = co_await line->transport->write(std::move(piece), kStallTime);
  if (!written) co_return broken_off();
  if (last) co_await line->transport->end_output();
  co_return Result<void>();
}

asio::awaitable<Result<void>> shake_hands(std::shared_ptr<TlsLine> line, Deadline deadline) {
  const bool agreed = co_await line->transport->handshake(deadline, Transport::Side::client);
  if (agreed) co_return Result<void>();
  co_return fail(Fault::unavailable, "it does not answer as a node of this fleet");
}

class TlsUpstream final : public Upstream {
 public:
  explicit TlsUpstream(std::shared_ptr<TlsLine> line) : line_(std::move(line)) {}
  ~TlsUpstream() override {  // NOLINT(bugprone-exception-escape): only for want of memory
    asio::post(io_context(), [line = std::move(line_), orderly = orderly_] {
      if (!orderly) line->transport->break_off();
      line->transport->close();
    });
  }

  void receive(std::function<void(Result<std::string>)> deliver) override {
    on_io_thread(read_piece(line_), std::move(deliver));
  }
  void send(std::string piece, bool last, Sink::Taken taken) override {
    on_io_thread(write_piece(line_, std::move(piece), last), std::move(taken));
  }
  void end_in_order() override { orderly_ = true; }

 private:
  std::shared_ptr<TlsLine> line_;
  bool orderly_ = false;
};

Result<Socket> connect_tcp(const std::string& address, Deadline deadline) {
  const std::size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  boost::system::error_code error;
  const asio::ip::tcp::endpoint peer(
      asio::ip::make_address(host, error),
      parse_number<std::uint16_t>(address.substr(colon + 1)).value_or(0));
  if (error) return fail(Fault::unavailable, "'{}' is not IP:PORT", printable(address));
  Fd socket(::socket(peer.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || (::connect(socket.get(), peer.data(), peer.size()) != 0 && errno != EINPROGRESS))
    return fail_errno("connect to {}", address);
  pollfd connected{socket.get(), POLLOUT, 0};
  TRY(wait_for_any({&connected, 1}, deadline, "a connection to " + address));
  int failure = 0;
  socklen_t size = sizeof failure;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  if (failure != 0) return system_failure(failure, "connect to " + address);
  keep_watch_on(socket.get());
  return Socket(io_context(), asio::generic::stream_protocol(peer.protocol()), socket.release());
}

}  // namespace

Result<TlsClient> TlsClient::create(const TlsSetup& set_up) {
  TlsClient client;
  client.tls_ = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_client);
  TRY(set_up(client.tls_->native_handle()));
  return client;
}

Result<std::shared_ptr<Upstream>> TlsClient::connect(const std::string& address,
                                                     Deadline deadline) const {
  Result<Socket> socket = connect_tcp(address, deadline);
  if (!socket) return Failure({Fault::unavailable, socket.error().message});
  const auto line = std::make_shared<TlsLine>(
      TlsLine{std::make_shared<Transport>(*std::move(socket), tls_.get())});
  auto upstream = std::make_shared<TlsUpstream>(line);
  TRY(await_outcome<void>(Deadline::never(), [&](auto done) {
    on_io_thread(shake_hands(line, deadline), std::move(done));
  }));
  return upstream;
}

Result<Answer> fetch(Upstream& server, std::string_view method, std::string_view target,
                     const std::string& body, Deadline deadline) {
  const std::string head = format_head(
      fmt::format("{} {} HTTP/1.1", method, target),
      {{"Host", "node"}, {"Content-Length", std::to_string(body.size())}, {"Connection", "close"}});
  TRY(await_outcome<void>(deadline,
                          [&](auto done) { server.send(head + body, false, std::move(done)); }));
  ResponseParser parser(method);
  ResponseHead response;
  Answer answer;
  std::string input;
  for (bool has_head = false; !has_head || !parser.done();) {
    const std::string piece = TRY(
        await_outcome<std::string>(deadline, [&](auto done) { server.receive(std::move(done)); }));
    if (piece.empty() || answer.body.size() > kLargestBody) return broken_off();
    input += piece;
    if (!has_head) has_head = TRY(parser.read_head(input, response));
    if (has_head) TRY(parser.read_body(input, answer.body));
  }
  server.end_in_order();
  answer.status = response.status;
  return answer;
}

}  // namespace unclone::http
