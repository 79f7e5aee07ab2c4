#include "agent/processes/spawn.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "agent/account.h"
#include "agent/boot/login_path.h"
#include "agent/boot/runtimes.h"
#include "agent/secrets.h"
#include "base/process/environment.h"

namespace unclone::agent {
namespace {

struct Execution {
  Account account;
  Path directory;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::array<Fd, 3> streams;
  bool on_terminal = false;
};

[[noreturn]] void give_up(int status, const std::string& subject) {
  const std::string cause =
      status == 127 ? "command not found" : std::generic_category().message(errno);
  best_effort(Fd(STDERR_FILENO).write_all(fmt::format("unclone: {}: {}\n", subject, cause)));
  ::_exit(status);
}

[[noreturn]] void execute(Execution& execution) {
  const Account& account = execution.account;
  ::setsid();
  int number = 0;
  for (const Fd& stream : execution.streams) ::dup2(stream.get(), number++);
  if (execution.on_terminal) ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  if (account.uid != 0) {
    // So that the user can open /dev/stdout and its like again.
    const gid_t group = execution.on_terminal ? static_cast<gid_t>(-1) : account.gid;
    for (const int stream : {0, 1, 2}) {
      if (::lseek(stream, 0, SEEK_CUR) < 0 && ::fchown(stream, account.uid, group) != 0) {
        give_up(126, account.name);
      }
    }
  }
  // The C library's would wait for the agent's other threads, which this copy of it lacks.
  if (::syscall(SYS_setgroups, account.groups.size(), account.groups.data()) != 0 ||
      ::syscall(SYS_setgid, account.gid) != 0 || ::syscall(SYS_setuid, account.uid) != 0) {
    give_up(126, account.name);
  }
  if (::chdir(execution.directory.c_str()) != 0) give_up(126, execution.directory);
  std::vector<char*> environment = to_pointers(execution.environment);
  environ = environment.data();  // execvp searches the PATH of this.
  const std::vector<char*> arguments = to_pointers(execution.arguments);
  ::execvp(arguments.front(), arguments.data());
  give_up(errno == ENOENT ? 127 : 126, execution.arguments.front());
}

std::vector<std::string> login_environment(const Account& account) {
  return {kDefaultPath,
          "HOME=" + account.home,
          "USER=" + account.name,
          "LOGNAME=" + account.name,
          "SHELL=" + account.shell,
          "LANG=C.UTF-8"};
}

Result<void> connect_pipes(bool with_input, Execution& execution, Spawned& spawned) {
  Pipe in;
  if (with_input) {
    in = TRY(Pipe::create());
    set_nonblocking(in.write_end);
  } else {
    in.read_end = TRY(Fd::open("/dev/null", O_RDONLY));
  }
  Pipe out = TRY(Pipe::create());
  Pipe err = TRY(Pipe::create());
  set_nonblocking(out.read_end);
  set_nonblocking(err.read_end);
  execution.streams = {std::move(in.read_end), std::move(out.write_end), std::move(err.write_end)};
  spawned.in = std::move(in.write_end);
  spawned.out = std::move(out.read_end);
  spawned.err = std::move(err.read_end);
  return {};
}

Result<void> connect_terminal(wire::Terminal size, Execution& execution, Spawned& spawned) {
  spawned.out = TRY(Fd::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK));
  const int master = spawned.out.get();
  TRY(resize_terminal(spawned.out, size));
  // Or an erase would take back one byte of a character.
  if (termios modes{}; ::tcgetattr(master, &modes) == 0) {
    modes.c_iflag |= IUTF8;
    ::tcsetattr(master, TCSANOW, &modes);
  }
  ::unlockpt(master);
  spawned.in = Fd(::fcntl(master, F_DUPFD_CLOEXEC, 0));
  for (Fd& stream : execution.streams) {
    stream = Fd(::ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (!stream || !spawned.in) return fail_errno("open a terminal");
  }
  execution.on_terminal = true;
  execution.environment = overlay({"TERM=xterm-256color"}, execution.environment);
  return {};
}

}  // namespace

Result<void> resize_terminal(const Fd& terminal, wire::Terminal size) {
  const winsize window{size.rows, size.columns, 0, 0};
  if (::ioctl(terminal.get(), TIOCSWINSZ, &window) == 0) return {};
  return fail(Fault::conflict, "the process has no terminal");
}

Result<wire::StartProcess> with_directory(wire::StartProcess request) {
  const Path path = TRY(Account::find(request.user)).locate(request.directory);
  struct stat status{};
  const bool is_folder = ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  if (!is_folder && !request.directory.empty())
    return fail(Fault::invalid, "the sandbox has no folder {}", path);
  request.directory = is_folder ? path : "/";
  return request;
}

Result<Spawned> spawn(Workload& workload, const wire::StartProcess& request,
                      std::span<const std::string> sandbox_environment) {
  if (request.arguments.empty()) return fail(Fault::invalid, "the command is empty");
  Execution execution;
  execution.account = TRY(Account::find(request.user));
  execution.directory = request.directory;
  execution.arguments = request.arguments;
  execution.environment =
      overlay(login_environment(execution.account),
              with_login_path(overlay(overlay({}, sandbox_environment), request.environment)));
  for (const std::string& entry : request.secret_environment) {
    const std::array variable = {TRY(read_secret_variable(entry))};
    execution.environment = overlay(std::move(execution.environment), variable);
  }
  execution.environment = with_hooks(std::move(execution.environment));
  Spawned spawned;
  spawned.user = execution.account.name;
  TRY(request.terminal ? connect_terminal(*request.terminal, execution, spawned)
                       : connect_pipes(request.input, execution, spawned));
  Workload::Location location = Workload::Location::inside;
  if (request.restartable) location = Workload::Location::restartable;
  if (request.beside_workload) location = Workload::Location::beside;
  spawned.pid = TRY(workload.fork(location));
  if (spawned.pid == 0) execute(execution);
  return spawned;
}

}  // namespace unclone::agent
