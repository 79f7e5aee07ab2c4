#include "cli/attachment.h"

#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/io/wait.h"
#include "base/text/base64.h"
#include "cli/terminal.h"
#include "vm/guest.h"

namespace unclone::cli {
namespace {

class RawTerminal {
 public:
  explicit RawTerminal(bool wanted) : raw_(wanted && ::tcgetattr(STDIN_FILENO, &saved_) == 0) {
    if (!raw_) return;
    termios raw = saved_;
    ::cfmakeraw(&raw);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    std::ignore = std::signal(SIGWINCH, [](int) {});  // Only to wake the wait for output.
  }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() {
    if (raw_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_);
  }

 private:
  termios saved_{};
  bool raw_;
};

/// One call for each piece, so that a key is sent as it is pressed.
Result<void> pass_input(const std::stop_token& stop, const Client& client,
                        const std::vector<std::string>& path) {
  const Fd stopped(::eventfd(0, EFD_CLOEXEC));
  const std::stop_callback wake(stop, [&] { ::eventfd_write(stopped.get(), 1); });
  const auto tick = [&] {
    return stop.stop_requested() ? Result<void>(fail(Fault::interrupted, "")) : Result<void>();
  };
  std::string buffer(256 * kKiB, '\0');
  for (bool ended = false; !ended;) {
    std::array fds = {pollfd{STDIN_FILENO, POLLIN, 0}, pollfd{stopped.get(), POLLIN, 0}};
    TRY(wait_for_any(fds, Deadline::never(), "input"));
    TRY(tick());
    const ssize_t got = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    ended = got <= 0;
    std::string_view rest(buffer.data(), ended ? 0 : got);
    const auto upload = [&](std::span<char> room) -> Result<std::size_t> {
      const std::size_t copied = rest.copy(room.data(), room.size());
      rest.remove_prefix(copied);
      return copied;
    };
    TRY(client.call({.method = "POST",
                     .path = path,
                     .query = {{"close", ended ? "true" : ""}},
                     .upload = upload,
                     .tick = tick}));
  }
  return {};
}

class Session {
 public:
  Session(const Client& client, const Attachment& attachment)
      : client_(&client), side_(client.another()), attachment_(&attachment) {}

  Result<int> run() {
    ApiCall call = attachment_->output;
    call.tick = [this] { return tick(); };
    Result<void> followed = follow(call);
    if (out_of_memory_) {
      complain(
          "the command was killed, as the sandbox ran out of memory; 'create' and 'run' take "
          "--memory");
    }
    if (status_) return *status_;
    if (followed) return fail(Fault::internal, "the process's output ended before the process did");
    if (followed.error().fault == Fault::guest) followed.error().message += console_excerpt();
    if (followed.error().fault == Fault::interrupted && attachment_->pass_signals &&
        !process_.empty()) {
      tell("signal", {{"signal", stop_signal() != 0 ? stop_signal() : SIGPIPE}});
    }
    return Failure(followed.error());
  }

 private:
  Result<void> follow(const ApiCall& call) {
    const RawTerminal raw(attachment_->terminal && attachment_->pass_input);
    return client_->follow(call, [this](const Json& line) { return take(line); });
  }

  std::vector<std::string> path_to(const char* action) const {
    return {"sandboxes", attachment_->sandbox, "processes", process_, action};
  }

  void tell(const char* action, Json body) const {
    const Deadline deadline = 5s;
    const auto in_time = [&] {
      return deadline.passed() ? Result<void>(fail(Fault::timeout, "")) : Result<void>();
    };
    best_effort(side_.call(
        {.method = "POST", .path = path_to(action), .body = std::move(body), .tick = in_time}));
  }

  Result<void> tick() {
    if (attachment_->terminal && !process_.empty() && terminal_size() != size_)
      tell("resize", size_ = terminal_size());
    return check_interrupted();
  }

  Result<void> take(const Json& line) {
    constexpr int kTimedOut = 124;
    const std::string type = line.value("type", "");
    if (type == "stdout" || type == "stderr") {
      return write_to(type == "stdout" ? STDOUT_FILENO : STDERR_FILENO,
                      from_base64(line.value("data", "")).value_or(""));
    }
    if (type == "exit") {
      const Json& end = line.at("exit");
      status_ = end.at("timed_out") ? kTimedOut : end.at("status").get<int>();
      out_of_memory_ = end.value("out_of_memory", false);
    }
    if (type != "start") return {};
    process_ = line.at("process").at("id").dump();
    if (!attachment_->pass_input) return {};
    // The process may stop reading whenever it likes, so a failure to write is no error.
    input_ = std::jthread(
        [client = client_->another(), path = path_to("stdin")](const std::stop_token& stop) {
          best_effort(pass_input(stop, client, path));
        });
    return {};
  }

  std::string console_excerpt() const {
    std::string console;
    const auto keep = [&](std::string_view bytes) {
      console += bytes;
      return Result<void>();
    };
    best_effort(side_.call(
        {.method = "GET", .path = {"sandboxes", attachment_->sandbox, "logs"}, .download = keep}));
    return vm::console_excerpt(console);
  }

  const Client* client_;
  Client side_;
  const Attachment* attachment_;
  std::string process_;
  Json size_ = Json::object();
  std::optional<int> status_;
  bool out_of_memory_ = false;
  std::jthread input_;
};

}  // namespace

Result<int> attach(const Client& client, const Attachment& attachment) {
  return Session(client, attachment).run();
}

Json terminal_size() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
    winsize size{};
    if (::ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
      return {{"rows", size.ws_row}, {"columns", size.ws_col}};
  }
  return Json::object();
}

}  // namespace unclone::cli
