#include "daemon/readiness.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/io/fd.h"
#include "base/process/environment.h"

namespace unclone::daemon {

bool has_service_manager() {
  return variable("NOTIFY_SOCKET").has_value();
}

Result<void> announce_readiness() {
  const std::optional<std::string> name = variable("NOTIFY_SOCKET");
  if (!name) return {};
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name->size() >= sizeof address.sun_path)
    return fail(Fault::invalid, "NOTIFY_SOCKET is too long for a socket's name");
  name->copy(std::data(address.sun_path), name->size());
  if (name->starts_with('@')) address.sun_path[0] = '\0';

  constexpr std::string_view kReady = "READY=1";
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || ::sendto(socket.get(), kReady.data(), kReady.size(), MSG_NOSIGNAL,
                          reinterpret_cast<sockaddr*>(&address),
                          offsetof(sockaddr_un, sun_path) + name->size()) < 0) {
    return fail_errno("tell the service manager at {} that the daemon is ready", *name);
  }
  return {};
}

}  // namespace unclone::daemon
