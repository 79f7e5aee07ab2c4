#include "base/process/tool.h"

#include <unistd.h>

#include <array>
#include <csignal>

#include "base/io/wait.h"
#include "base/text/text.h"

namespace unclone {
namespace {

struct ToolStream {
  Fd pipe;
  std::string text;
  std::size_t reported = 0;

  void read_more(const LineSink& on_line) {
    std::array<char, 16384> buffer{};
    const ssize_t got = ::read(pipe.get(), buffer.data(), buffer.size());
    if (got == 0) pipe = Fd();
    if (got <= 0) return;
    text.append(buffer.data(), got);
    for (std::size_t end = 0; on_line && (end = text.find('\n', reported)) != std::string::npos;
         reported = end + 1) {
      on_line(std::string_view(text).substr(reported, end - reported));
    }
  }
};

}  // namespace

Result<std::string> run_tool(Command command, Deadline deadline, const LineSink& on_line) {
  std::optional<Child> child;
  const auto start = [&](const Command& ready) -> Result<Child*> {
    return &child.emplace(TRY(Child::spawn(ready)));
  };
  return follow_tool(std::move(command), start, deadline, on_line, 30s);
}

Result<std::string> follow_tool(Command command, const Starter& start, Deadline deadline,
                                const LineSink& on_line, Milliseconds time_to_clean_up) {
  constexpr std::size_t kMostOutput = std::size_t{256} << 20;
  const std::string name = command.arguments.front();
  Pipe out = TRY(Pipe::create());
  Pipe err = TRY(Pipe::create());
  command.descriptors[1] = out.write_end.get();
  command.descriptors[2] = err.write_end.get();
  command.environment.emplace_back("LC_ALL=C");
  command.orphan_signal = SIGTERM;
  Child& child = *TRY(start(std::move(command)));
  out.write_end = Fd();
  err.write_end = Fd();

  ToolStream output{std::move(out.read_end)};
  ToolStream errors{std::move(err.read_end)};
  while (output.pipe || errors.pipe) {
    std::array fds = {pollfd{output.pipe.get(), POLLIN, 0}, pollfd{errors.pipe.get(), POLLIN, 0}};
    if (Result<void> waited = wait_for_any(fds, deadline, name); !waited) {
      child.stop(time_to_clean_up);
      return Failure(std::move(waited).error());
    }
    if (fds[0].revents != 0) output.read_more(on_line);
    if (fds[1].revents != 0) errors.read_more(on_line);
    if (output.text.size() + errors.text.size() > kMostOutput)
      return fail(Fault::too_large, "{} does not stop printing", name);
  }
  TRY(wait_readable(child.exit_event(), deadline, name));
  if (time_to_clean_up == 0ms) child.stop(0ms);
  const int status = TRY(child.wait(deadline));
  if (status == 0) return std::move(output.text);
  const std::string all = output.text + errors.text;
  const bool disk_full = all.find("No space left on device") != std::string::npos;
  return fail(disk_full ? Fault::no_space : Fault::internal, "{} failed with status {}{}{}", name,
              status, disk_full ? ": No space left on device" : "", quote_tail(all, 12));
}

}  // namespace unclone
