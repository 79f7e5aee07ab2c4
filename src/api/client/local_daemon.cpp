#include "api/client/local_daemon.h"

#include "base/io/unix_socket.h"
#include "base/io/wait.h"
#include "base/io/work_folder.h"
#include "base/process/child.h"
#include "base/text/text.h"

namespace unclone::api {

Result<Fd> lock_daemon_start(const config::Config& config) {
  return lock_file(config.host.home / "locks" / "start", 3min);
}

Result<void> ensure_daemon(const config::Config& config) {
  if (connect_unix(config.socket())) return {};
  const Fd guard = TRY(lock_daemon_start(config));
  if (connect_unix(config.socket())) return {};

  std::error_code error;
  const Path self = std::filesystem::read_symlink("/proc/self/exe", error);
  Pipe complaints = TRY(Pipe::create());
  Child daemon = TRY(Child::spawn({.arguments = {self, "serve", "--detached"},
                                   .descriptors = {{2, complaints.write_end.get()}},
                                   .orphan_signal = 0}));
  // It is let go at once: killing a daemon in mid-start would help nobody.
  daemon.release();
  complaints.write_end = Fd();
  TRY(wait_readable(complaints.read_end, 3min, "the daemon to start"));
  const std::string said = TRY(complaints.read_end.read_all(kMiB));
  if (connect_unix(config.socket())) return {};
  return fail(Fault::internal, "the daemon did not start:{}", quote_tail(said, 10));
}

}  // namespace unclone::api
