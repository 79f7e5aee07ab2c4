// Clients and servers for the tests of links, each in a network namespace.
#pragma once

#include <arpa/inet.h>

#include <system_error>
#include <thread>

#include "base/io/wait.h"
#include "net/name_space.h"
#include "support/testing.h"

namespace unclone::net {

/// How long a packet that must not arrive is waited for. Its control arrives within a millisecond.
inline constexpr Milliseconds kSilence = 150ms;
/// How long one that must arrive is waited for. Only a failing test waits so long.
inline constexpr Milliseconds kPatience = 30s;

struct Endpoint {
  sockaddr_in6 storage{};
  socklen_t size = sizeof storage;

  Endpoint() = default;
  Endpoint(const std::string& address, std::uint16_t port) {
    storage.sin6_port = htons(port);
    storage.sin6_family = AF_INET6;
    if (::inet_pton(AF_INET6, address.c_str(), &storage.sin6_addr) == 1) return;
    storage.sin6_family = AF_INET;
    ::inet_pton(AF_INET, address.c_str(), &reinterpret_cast<sockaddr_in*>(&storage)->sin_addr);
  }
  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }
};

inline Fd socket_in(const Fd& name_space, int family, int type) {
  const Visit visit = must(Visit::to(name_space));
  const int socket = ::socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket < 0) throw std::system_error(errno, std::generic_category(), "socket");
  return Fd(socket);
}

inline Fd bound_in(const Fd& name_space, int type, Endpoint at) {
  Fd socket = socket_in(name_space, at.storage.sin6_family, type);
  const int on = 1;
  ::setsockopt(socket.get(), SOL_IP, IP_TRANSPARENT, &on, sizeof on);
  ::setsockopt(socket.get(), SOL_IPV6, IPV6_TRANSPARENT, &on, sizeof on);
  EXPECT_EQ(::bind(socket.get(), at.raw(), at.size), 0);
  if (type == SOCK_STREAM) ::listen(socket.get(), 64);
  return socket;
}

/// The next bytes, "reset" for an error, or "silence".
inline std::string hear(const Fd& socket, Milliseconds patience = kPatience) {
  if (!wait_readable(socket, patience, "a packet")) return "silence";
  std::string bytes(4096, '\0');
  const ssize_t size = ::recv(socket.get(), bytes.data(), bytes.size(), 0);
  return size < 0 ? "reset" : bytes.substr(0, static_cast<std::size_t>(size));
}

inline void say(const Fd& socket, std::string_view bytes) {
  ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

inline void say_to(const Fd& socket, Endpoint to, std::string_view bytes) {
  ::sendto(socket.get(), bytes.data(), bytes.size(), 0, to.raw(), to.size);
}

inline bool echoes(const Fd& socket) {
  say(socket, "ping");
  return hear(socket) == "ping";
}

/// Runs `step` on a thread whenever one of the descriptors that it watches is readable.
class Pump {
 public:
  using Step = std::function<void(int ready, std::vector<pollfd>& watched)>;

  Pump(const std::vector<int>& descriptors, Step step)
      : thread_([this, descriptors, run = std::move(step)] {
          std::vector<pollfd> watched{{stop_.read_end.get(), POLLIN, 0}};
          for (const int one : descriptors) watched.push_back({one, POLLIN, 0});
          while (::poll(watched.data(), watched.size(), -1) > 0 && watched[0].revents == 0) {
            for (const pollfd& one : std::vector(watched)) {
              if (one.revents != 0) run(one.fd, watched);
            }
          }
        }) {}
  ~Pump() {
    best_effort(stop_.write_end.write_all("x"));
    thread_.join();
  }

 private:
  Pipe stop_ = must(Pipe::create());
  std::thread thread_;
};

/// Answers on TCP and UDP.
class TestServer {
 public:
  using Respond = std::function<std::string(const std::string& request, bool by_tcp)>;

  TestServer(const Fd& name_space, const Endpoint& at, Respond respond)
      : listener_(bound_in(name_space, SOCK_STREAM, at)),
        datagrams_(bound_in(name_space, SOCK_DGRAM, at)),
        respond_(std::move(respond)),
        pump_({listener_.get(), datagrams_.get()},
              [this](int ready, std::vector<pollfd>& watched) { serve(ready, watched); }) {}

 private:
  void serve(int ready, std::vector<pollfd>& watched) {
    if (ready == listener_.get()) {
      clients_.emplace_back(::accept4(ready, nullptr, nullptr, SOCK_CLOEXEC));
      watched.push_back({clients_.back().get(), POLLIN, 0});
      return;
    }
    const bool by_tcp = ready != datagrams_.get();
    std::string request(4096, '\0');
    Endpoint from;
    const ssize_t size =
        ::recvfrom(ready, request.data(), request.size(), 0, from.raw(), &from.size);
    if (size <= 0) {
      std::erase_if(watched, [&](const pollfd& one) { return by_tcp && one.fd == ready; });
      return;
    }
    const std::string reply = respond_(request.substr(0, static_cast<std::size_t>(size)), by_tcp);
    if (reply.empty()) return;
    ::sendto(ready, reply.data(), reply.size(), MSG_NOSIGNAL, by_tcp ? nullptr : from.raw(),
             by_tcp ? 0 : from.size);
  }

  Fd listener_;
  Fd datagrams_;
  std::vector<Fd> clients_;
  Respond respond_;
  Pump pump_;
};

}  // namespace unclone::net
