#include "probes/network.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>

#include "base/deadline.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/random.h"
#include "base/text/text.h"
#include "wire/network.h"

namespace unclone::probes {
namespace {

sockaddr_in endpoint(std::string_view address, std::uint16_t port) {
  sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(port)};
  ::inet_pton(AF_INET, std::string(address).c_str(), &place.sin_addr);
  return place;
}

template <class Address>
bool attach(decltype(::connect) how, const Fd& socket, const Address& place) {
  return socket && how(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0;
}

bool set_option(const Fd& socket, int level, int option, int value) {
  return ::setsockopt(socket.get(), level, option, &value, sizeof value) == 0;
}

Fd tcp_socket() {
  Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  return socket;
}

/// The address that the kernel would send from.
template <class Address>
Result<Address> source_towards(int family, Address place) {
  const Fd socket(::socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  socklen_t size = sizeof place;
  if (!attach(::connect, socket, place) ||
      ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&place), &size) != 0) {
    return fail_errno("find a way out");
  }
  return place;
}

std::string address_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(family, address, text.data(), text.size());
}

Result<std::string> read_mac_address() {
  return std::string(trim(TRY(read_file("/sys/class/net/eth0/address"))));
}

Result<std::string> read_ip_address() {
  const sockaddr_in own = TRY(source_towards(AF_INET, endpoint(wire::kGateway, 9)));
  return address_text(AF_INET, &own.sin_addr);
}

Result<std::string> read_ipv6_address() {
  sockaddr_in6 gateway{.sin6_family = AF_INET6, .sin6_port = htons(9)};
  ::inet_pton(AF_INET6, std::string(wire::kGateway6).c_str(), &gateway.sin6_addr);
  const sockaddr_in6 own = TRY(source_towards(AF_INET6, gateway));
  return address_text(AF_INET6, &own.sin6_addr);
}

/// Like any client, it starts a new session only when its connection has failed. The connection is
/// made in TCP's repair mode, so it needs no server, and is established as far as the kernel knows.
Result<std::string> read_open_connection() {
  static Fd connection;
  static std::string session;
  char byte = 0;
  if (connection && ::recv(connection.get(), &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) {
    return session;
  }
  connection = tcp_socket();
  if (!set_option(connection, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_ON) ||
      !attach(::connect, connection, endpoint(wire::kGateway, 443)) ||
      !set_option(connection, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_OFF_NO_WP)) {
    return fail_errno("establish a connection");
  }
  return session = to_hex(random_bytes(8));
}

/// A first sequence number is a keyed hash of both ends, plus a clock that counts 64 ns. This takes
/// the clock off, and keeps the bits that its error cannot reach, for eight fixed pairs of ports.
Result<std::string> sequence_hashes(std::string_view address) {
  constexpr std::uint16_t kPort = 22100;
  const Fd server = tcp_socket();
  if (!attach(::bind, server, endpoint(address, kPort)) || ::listen(server.get(), 16) != 0) {
    return fail_errno("listen on {}", address);
  }
  std::string hashes;
  for (std::uint16_t port = kPort + 1; port <= kPort + 8; ++port) {
    const Fd client = tcp_socket();
    const auto clock = static_cast<std::uint32_t>(wall_clock_now() / 64);
    std::uint32_t next = 0;
    socklen_t size = sizeof next;
    if (!attach(::bind, client, endpoint(address, port)) ||
        !attach(::connect, client, endpoint(address, kPort)) ||
        !set_option(client, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_ON) ||
        !set_option(client, IPPROTO_TCP, TCP_REPAIR_QUEUE, TCP_SEND_QUEUE) ||
        ::getsockopt(client.get(), IPPROTO_TCP, TCP_QUEUE_SEQ, &next, &size) != 0) {
      return fail_errno("read a sequence number");
    }
    hashes += fmt::format("{:02x}", (next - clock) >> 26);
  }
  return hashes;
}

constexpr std::array kNetwork = {
    Reading{"mac_address", read_mac_address},
    Reading{"ip_address", read_ip_address},
    Reading{"ipv6_address", read_ipv6_address},
    Reading{"open_connections", read_open_connection},
    Reading{"tcp_sequence", [] { return read_ip_address().and_then(sequence_hashes); }},
    Reading{"tcp_secret", [] { return sequence_hashes("127.0.0.1"); }},
};

}  // namespace

std::span<const Reading> network_readings() {
  return kNetwork;
}

}  // namespace unclone::probes
