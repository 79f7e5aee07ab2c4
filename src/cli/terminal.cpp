#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <mutex>

#include "base/io/wait.h"
#include "base/process/environment.h"
#include "base/text/text.h"

namespace unclone::cli {
namespace {

struct StatusLine {
  static StatusLine& get() {
    static StatusLine line;
    return line;
  }

  void clear() {
    if (std::exchange(shown, false)) best_effort(write_to(STDERR_FILENO, "\r\033[K"));
  }

  std::mutex mutex;
  bool shown = false;
  bool is_verbose = false;
  Clock::time_point last_printed = Clock::now();
};

}  // namespace

std::optional<Screen> screen_at(int descriptor) {
  winsize size{};
  if (::ioctl(descriptor, TIOCGWINSZ, &size) != 0 || variable("TERM") == "dumb")
    return std::nullopt;
  return size.ws_col > 10 && size.ws_row > 0 ? Screen{size.ws_col, size.ws_row} : Screen{};
}

Result<void> write_to(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EPIPE) {
      return fail(Fault::interrupted, "the output was closed");
    } else if (errno != EINTR && errno != EAGAIN) {
      return fail_errno("write the output");
    }
    pollfd writable{descriptor, POLLOUT, 0};
    if (!bytes.empty()) TRY(wait_for_any({&writable, 1}, Deadline::never(), "the output"));
  }
  return {};
}

Result<void> print(std::string_view text) {
  StatusLine& line = StatusLine::get();
  const std::scoped_lock lock(line.mutex);
  line.clear();
  return write_to(STDOUT_FILENO, text);
}

void complain(std::string_view message) {
  show_progress(Tell::step, message);
}

void show_progress(Tell kind, std::string_view text) {
  StatusLine& line = StatusLine::get();
  const std::scoped_lock lock(line.mutex);
  const std::string safe = printable(text);
  std::string output;
  if (kind != Tell::detail) {
    output = fmt::format("unclone: {}{}\n", kind == Tell::warning ? "warning: " : "", safe);
  } else if (line.is_verbose) {
    output = fmt::format("  {}\n", safe);
  } else if (const std::optional<Screen> screen = screen_at(STDERR_FILENO)) {
    output = fmt::format("  {:.{}}", safe, screen->columns - 4);
  } else if (time_since(line.last_printed) >= 10s) {
    output = fmt::format("  {:.120}\n", safe);
  } else {
    return;
  }
  line.clear();
  line.shown = !output.ends_with('\n');
  line.last_printed = Clock::now();
  best_effort(write_to(STDERR_FILENO, output));
}

void show_status(std::string_view text) {
  StatusLine& line = StatusLine::get();
  const std::scoped_lock lock(line.mutex);
  const std::optional<Screen> screen = screen_at(STDERR_FILENO);
  if (!screen || text.empty()) return line.clear();
  line.shown = true;
  best_effort(write_to(STDERR_FILENO, fmt::format("\r  {:.{}}\033[K", printable(first_line(text)),
                                                  screen->columns - 4)));
}

void show_every_detail() {
  StatusLine& line = StatusLine::get();
  const std::scoped_lock lock(line.mutex);
  line.is_verbose = true;
}

Result<void> show_log_line(const api::Json& line) {
  const std::string type = line.value("type", "");
  const Tell kind = type == "step" ? Tell::step : Tell::detail;
  show_progress(type == "warning" ? Tell::warning : kind, line.value("text", ""));
  return {};
}

api::Json show_warnings(api::Json answer) {
  if (!answer.contains("warnings")) return answer;
  for (const api::Json& text : answer["warnings"])
    show_progress(Tell::warning, text.get<std::string>());
  return answer;
}

}  // namespace unclone::cli
