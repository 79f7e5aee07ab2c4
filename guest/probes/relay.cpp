#include "probes/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/deadline.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::probes {
namespace {

Result<void> detach(std::span<char*> arguments, const Fd& in, const Fd& out, const Fd& err) {
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("fork");
  if (pid > 0) return {};
  ::setsid();
  ::dup2(in.get(), STDIN_FILENO);
  ::dup2(out.get(), STDOUT_FILENO);
  ::dup2(err.get(), STDERR_FILENO);
  // The platform may wait for every holder of the command's own pipes.
  ::close_range(3, ~0U, 0);
  ::execvp(arguments[0], arguments.data());
  best_effort(Fd(STDERR_FILENO).write_all(fail_errno("run {}", arguments[0]).value().message));
  ::_exit(127);
}

Result<Fd> make_fifo(const std::string& path) {
  if (::mkfifo(path.c_str(), 0600) != 0) return fail_errno("make {}", path);
  return Fd::open(path, O_RDWR);
}

Failure has_ended(const std::string& name) {
  const std::string complaints = read_file(name + ".err").value_or("");
  const std::vector<std::string_view> lines = split(complaints, '\n');
  if (lines.empty()) return fail(Fault::failed, "its program is not running");
  return fail(Fault::failed, "{}", trim(lines.back()));
}

Result<std::string> read_answer(const std::string& name, const Fd& answers) {
  const Deadline deadline = 2min;
  std::string line;
  std::array<char, 4096> buffer{};
  while (!line.ends_with('\n')) {
    pollfd readable{answers.get(), POLLIN, 0};
    ::poll(&readable, 1, deadline.poll_timeout());
    const ssize_t got = ::read(answers.get(), buffer.data(), buffer.size());
    if (got == 0) return has_ended(name);
    if (got > 0) line.append(buffer.data(), got);
    if (deadline.passed()) return fail(Fault::timeout, "its program does not answer");
  }
  return line;
}

}  // namespace

Result<std::string> start_program(const std::string& name, std::span<char*> arguments) {
  const Fd in = TRY(make_fifo(name + ".in"));
  Fd out = TRY(make_fifo(name + ".out"));
  const Fd answers = TRY(Fd::open(name + ".out", O_RDONLY | O_NONBLOCK));
  TRY(detach(arguments, in, out, TRY(Fd::open(name + ".err", O_WRONLY | O_CREAT))));
  out = Fd();  // Now the answers end when the program does.
  return read_answer(name, answers);
}

Result<std::string> start_server(std::span<char*> arguments) {
  const Fd null = TRY(Fd::open("/dev/null", O_RDWR));
  TRY(detach(arguments, null, null, null));
  return "";
}

Result<std::string> ask_program(const std::string& name, const std::string& request) {
  const Result<Fd> answers = Fd::open(name + ".out", O_RDONLY | O_NONBLOCK);
  // This fails unless a process has the FIFO open for reading.
  const Result<Fd> requests = Fd::open(name + ".in", O_WRONLY | O_NONBLOCK);
  if (!answers || !requests) return has_ended(name);
  TRY(requests->write_all(request + '\n'));
  return read_answer(name, *answers);
}

}  // namespace unclone::probes
