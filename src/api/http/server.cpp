#include "api/http/server.h"

#include <csignal>
#include <list>
#include <thread>
#include <utility>

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "api/http/connection.h"
#include "base/text.h"
#include "base/unix_socket.h"

namespace unclone::http {
namespace {

using Protocol = asio::generic::stream_protocol;

struct Listener {
  asio::basic_socket_acceptor<Protocol> acceptor;
  bool local = false;
  std::unique_ptr<asio::ssl::context> tls;
  /// Counted for each listener, so that strangers on TCP cannot lock the owner out.
  std::size_t connections = 0;
};

bool is_owner(Socket& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == ::geteuid());
}

std::unique_ptr<asio::ssl::context> load_tls(const Path& certificate, const Path& key) {
  auto tls = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
  tls->use_certificate_chain_file(certificate);
  tls->use_private_key_file(key, asio::ssl::context::pem);
  return tls;
}

}  // namespace

struct Server::State {
  asio::awaitable<void> serve(Socket socket, Listener* listener) {
    const int on = 1;
    if (!listener->local)
      ::setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    const bool owner = listener->local && is_owner(socket);
    Connection connection(std::make_shared<Transport>(std::move(socket), listener->tls.get()),
                          application, handlers, owner);
    co_await connection.serve();
  }

  asio::awaitable<void> accept(Listener* listener) {
    constexpr std::size_t kMostConnections = 4096;
    asio::steady_timer pause(context);
    while (listener->acceptor.is_open()) {
      boost::system::error_code error;
      auto token = asio::redirect_error(asio::use_awaitable, error);
      Socket socket(context);
      co_await listener->acceptor.async_accept(socket, token);
      if (error) {  // Out of descriptors, most likely.
        pause.expires_after(100ms);
        co_await pause.async_wait(token);
      } else if (listener->connections < kMostConnections) {
        ++listener->connections;
        asio::co_spawn(context, serve(std::move(socket), listener),
                       [listener](const std::exception_ptr&) { --listener->connections; });
      }
    }
  }

  Application application;
  asio::io_context context{1};
  asio::signal_set signals{context, SIGINT, SIGTERM, SIGHUP};
  std::list<Listener> listeners;
  Tasks handlers{2048};
};

Server::Server(Application application) : state_(std::make_unique<State>()) {
  state_->application = std::move(application);
}

Server::~Server() = default;

Result<void> Server::listen_on_socket(const Path& path) {
  Fd socket = TRY(listen_unix(path));
  state_->listeners.push_back({{state_->context, Protocol(AF_UNIX, 0), socket.release()}, true});
  return {};
}

Result<std::string> Server::listen_on_tcp(std::string_view address, const Path& certificate,
                                          const Path& key) {
  using asio::ip::tcp;
  const std::size_t colon = address.rfind(':');
  std::string host(colon == std::string_view::npos ? "" : address.substr(0, colon));
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  const std::optional<std::uint16_t> port = parse_number<std::uint16_t>(address.substr(colon + 1));
  if (!port)
    return fail(Fault::invalid, "listen: '{}' is neither PORT nor HOST:PORT", printable(address));
  std::string doing = fmt::format("use the certificate {} and the key {}", certificate, key);
  try {
    std::unique_ptr<asio::ssl::context> tls =
        certificate.empty() ? nullptr : load_tls(certificate, key);
    doing = fmt::format("listen on {}", address);
    const auto found = tcp::resolver(state_->context)
                           .resolve(host.empty() || host == "localhost" ? "127.0.0.1" : host,
                                    std::to_string(*port));
    tcp::acceptor acceptor(state_->context, found.begin()->endpoint());
    const tcp::endpoint bound = acceptor.local_endpoint();
    const std::string name = bound.address().to_string();
    std::string url = fmt::format("{}://{}:{}", tls ? "https" : "http",
                                  bound.address().is_v6() ? '[' + name + ']' : name, bound.port());
    state_->listeners.push_back(
        {{state_->context, Protocol(bound.protocol()), acceptor.release()}, false, std::move(tls)});
    return url;
  } catch (const boost::system::system_error& error) {
    return fail(Fault::internal, "cannot {}: {}", doing, error.code().message());
  }
}

void Server::run(Milliseconds grace) {
  State& state = *state_;
  for (Listener& listener : state.listeners)
    asio::co_spawn(state.context, state.accept(&listener), asio::detached);
  std::jthread draining;
  state.signals.async_wait([&](auto... /*signal or cancellation*/) {
    for (Listener& listener : state.listeners) listener.acceptor.close();
    state.handlers.close();
    draining = std::jthread([&] {
      state.handlers.wait(grace);
      state.context.stop();
    });
  });
  state.context.run();
  state.context.restart();
  state.context.run_for(50ms);  // The last handlers' responses.
}

void Server::stop() {
  asio::post(state_->context, [this] { state_->signals.cancel(); });
}

}  // namespace unclone::http
