#include "agent/processes/hooks.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/io/file.h"
#include "base/text/text.h"
#include "wire/image.h"

namespace unclone::agent {
namespace {

/// Keeps the end of what comes, and closes a stream that has ended.
void take_output(Fd& stream, std::string& kept) {
  constexpr std::size_t kKept = 2048;
  std::array<char, 16384> buffer{};
  const ssize_t got = stream ? ::read(stream.get(), buffer.data(), buffer.size()) : -1;
  if (got == 0) stream = Fd();
  if (got > 0) kept.append(buffer.data(), got);
  kept.erase(0, kept.size() - std::min(kept.size(), kKept));
}

/// The kernel takes a carriage return for part of the interpreter's name.
std::string explain_failure_to_start(const Path& hook) {
  const std::string text = read_file(hook).value_or("");
  const bool has_return = text.substr(0, text.find('\n')).ends_with('\r');
  return has_return ? "; it has Windows line endings" : "";
}

Result<void> await_hook(const Path& path, Spawned hook, ProcessTable& processes,
                        Deadline deadline) {
  const Fd ending(static_cast<int>(::syscall(SYS_pidfd_open, hook.pid, 0)));
  std::string output;
  int status = 0;
  for (bool ended = false; !ended;) {
    std::vector<pollfd> fds = {
        {ending.get(), POLLIN, 0}, {hook.out.get(), POLLIN, 0}, {hook.err.get(), POLLIN, 0}};
    processes.watch(fds);
    // No input is fed meanwhile, so a pipe with room would keep the agent on the CPU.
    for (pollfd& entry : fds) {
      if (entry.events == POLLOUT) entry.fd = -1;
    }
    ::poll(fds.data(), fds.size(), deadline.poll_timeout());
    processes.take_output(std::span(fds).subspan(3));
    ended = ::waitpid(hook.pid, &status, WNOHANG) == hook.pid;
    take_output(hook.out, output);
    take_output(hook.err, output);
    if (!ended && deadline.passed()) {
      ::kill(-hook.pid, SIGKILL);
      ::kill(hook.pid, SIGKILL);
      return fail(Fault::failed, "the hook {} did not end in time{}", path, quote_tail(output, 5));
    }
  }
  if (status == 0) return {};
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return fail(Fault::failed, "the hook {} exited with status {}{}{}", path, code,
              code == 127 ? explain_failure_to_start(path) : "", quote_tail(output, 5));
}

}  // namespace

Hooks Hooks::find(const Path& folder) {
  Hooks hooks;
  for (const std::string& name : list_folder(folder).value_or(std::vector<std::string>())) {
    // Editors' and dpkg's leftovers.
    if (name.starts_with('.') || name.ends_with('~') || name.find(".dpkg-") != std::string::npos) {
      continue;
    }
    const Path path = folder / name;
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_mode & 0111) != 0) {
      hooks.paths_.push_back(path);
    }
  }
  return hooks;
}

Result<void> Hooks::run(Workload& workload, ProcessTable& processes,
                        std::span<const std::string> environment, Deadline deadline) const {
  for (const Path& path : paths_) {
    const wire::StartProcess command{
        .arguments = {path}, .user = wire::kRoot, .beside_workload = true};
    Spawned hook = TRY(spawn(workload, TRY(with_directory(command)), environment));
    TRY(await_hook(path, std::move(hook), processes, deadline));
  }
  return {};
}

}  // namespace unclone::agent
