#include "bench/credentials/tls_server.h"

#include <arpa/inet.h>

#include "base/names.h"
#include "base/text/base64.h"
#include "base/text/units.h"
#include "http/parser.h"

namespace unclone::bench {

Result<std::unique_ptr<TlsServer>> TlsServer::start(const intercept::Authority& authority,
                                                    const std::string& address) {
  net::Alarm alarm = TRY(net::Alarm::create());
  std::unique_ptr<TlsServer> server(new TlsServer(std::move(alarm)));
  Fd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in at{.sin_family = AF_INET};
  ::inet_pton(AF_INET, address.c_str(), &at.sin_addr);
  socklen_t size = sizeof at;
  auto* const general = reinterpret_cast<sockaddr*>(&at);
  if (listener.get() < 0 || ::bind(listener.get(), general, size) != 0 ||
      ::listen(listener.get(), 1) != 0 || ::getsockname(listener.get(), general, &size) != 0) {
    return fail_errno("listen on {}", address);
  }
  server->place_ = fmt::format("{}:{}", address, ntohs(at.sin_port));
  server->listener_ = std::move(listener);
  server->tls_ = TRY(server->ends_.toward_guest(authority, address, server->no_protocol_));
  server->thread_ = std::jthread([&self = *server] { best_effort(self.serve()); });
  return server;
}

Result<void> TlsServer::serve() {
  std::array ready{pollfd{listener_.get(), POLLIN, 0}};
  TRY(alarm_.wait(ready, Deadline::never()));
  net::Stream client(Fd(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)),
                     alarm_);
  TRY(client.start_tls(std::move(tls_), {}, 1min));
  std::string input;
  std::string output;
  client.receive(input);
  const auto exchange = [&]() -> Result<void> {
    ready = {client.interest(true)};
    TRY(alarm_.wait(ready, Deadline::never()));
    client.receive(input);
    client.send(output);
    return client.has_ended() ? fail(Fault::interrupted, "it has hung up") : Result<void>();
  };
  // Base64 is the mask's hardest case, as all of it might be a key.
  const std::string piece = to_base64(random_bytes(48 * kKiB));
  for (;;) {
    http::RequestParser parser;
    http::Request request;
    while (!TRY(parser.read_head(input, request))) TRY(exchange());
    if (request.headers["authorization"].find(kPlaceholderPrefix) != std::string::npos)
      has_seen_placeholder_ = true;
    for (std::string body; parser.read_body(input, body) && !parser.done(); body.clear())
      TRY(exchange());
    const std::size_t size = parse_number<std::size_t>(request.target.substr(1)).value_or(0);
    client.send(output = fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", size));
    for (std::size_t sent = 0; sent < size; sent += piece.size()) {
      while (client.unsent() > 0) TRY(exchange());
      client.send(output.assign(piece, 0, size - sent));
    }
  }
}

}  // namespace unclone::bench
