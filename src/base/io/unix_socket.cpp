#include "base/io/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace unclone {
namespace {

/// Makes a socket and binds or connects it. An address holds only 107 bytes, so the folder is
/// named by a descriptor.
Result<Fd> open_socket(const Path& path, decltype(::connect) attach, std::string_view verb) {
  const Fd folder = TRY(Fd::open(path.parent_path(), O_PATH | O_DIRECTORY));
  sockaddr_un address{.sun_family = AF_UNIX};
  (folder.proc_path() / path.filename())
      .native()
      .copy(std::data(address.sun_path), sizeof(address.sun_path) - 1);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || attach(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return fail_errno("{} {}", verb, path);
  }
  return socket;
}

}  // namespace

Result<Fd> listen_unix(const Path& path) {
  ::unlink(path.c_str());
  Fd socket = TRY(open_socket(path, ::bind, "create the socket"));
  if (::listen(socket.get(), SOMAXCONN) != 0) return fail_errno("listen on {}", path);
  return socket;
}

Result<Fd> connect_unix(const Path& path) {
  return open_socket(path, ::connect, "connect to");
}

bool nobody_listens(const Error& error) {
  return error.fault == Fault::not_found || error.error_number == ECONNREFUSED;
}

}  // namespace unclone
