#include "agent/vsock.h"

#include <poll.h>
#include <sys/socket.h>

// It needs the one above.
#include <linux/vm_sockets.h>

#include "wire/vsock.h"

namespace unclone::agent {

Result<Fd> listen_on_vsock(std::uint32_t port) {
  constexpr int kBacklog = 16;
  Fd listener(::socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_vm address{.svm_family = AF_VSOCK, .svm_port = port, .svm_cid = VMADDR_CID_ANY};
  if (!listener ||
      ::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener.get(), kBacklog) != 0) {
    return fail_errno("listen on vsock port {}", port);
  }
  return listener;
}

Fd accept_host(const Fd& listener, const Fd& previous) {
  sockaddr_vm address{};
  socklen_t length = sizeof address;
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  Fd host(::accept4(listener.get(), any, &length, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!host || address.svm_cid != VMADDR_CID_HOST) return {};

  // A capture resets all connections at once. Before Firecracker 1.16 a new one can overtake that
  // reset and die of it, and the host must not have heard a greeting on it.
  constexpr int kResetMs = 100;
  pollfd ended{previous.get(), POLLRDHUP, 0};
  if (previous) ::poll(&ended, 1, kResetMs);

  if (::getsockname(host.get(), any, &length) != 0) return {};
  const std::string greeting = wire::VsockAddress{address.svm_cid, address.svm_port}.text() + "\n";
  if (::send(host.get(), greeting.data(), greeting.size(), MSG_NOSIGNAL) < 0) return {};
  return host;
}

}  // namespace unclone::agent
