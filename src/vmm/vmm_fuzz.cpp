// All that a VMM, or the guest behind it, may say: answers, greetings, state and console output.
// Also what an imported snapshot says of its VMM.
#include <sys/socket.h>

#include <array>
#include <thread>

#include <nlohmann/json.hpp>

#include "base/text/text.h"
#include "vmm/compatibility.h"
#include "vmm/console.h"
#include "vmm/firecracker/exchange.h"
#include "vmm/firecracker/version.h"
#include "vmm/firecracker/vsock_line.h"
#include "vmm/qemu/qmp.h"

namespace unclone::vmm {
namespace {

/// Fits a socket's buffer, and is within the limits of a reply and of the console.
constexpr std::size_t kLongestInput = 8192;

void require(bool holds) {
  if (!holds) std::abort();
}

/// An error reaches a terminal.
template <class T>
void require_printable(const Result<T>& result) {
  require(result || result.error().message == printable(result.error().message));
}

struct Sockets {
  Fd ours;
  Fd theirs;
};

Sockets make_sockets() {
  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
  return {Fd(ends[0]), Fd(ends[1])};
}

void say_last(const Fd& socket, std::string_view words) {
  ::send(socket.get(), words.data(), words.size(), MSG_NOSIGNAL);
  ::shutdown(socket.get(), SHUT_WR);
}

void check_greetings(const std::string& text) {
  for (const std::string& received : {text, "OK 1\n" + text}) {
    const auto start = firecracker::check_greeting(received, {3, 1024});
    require_printable(start);
    const std::size_t end = start.value_or(std::nullopt).value_or(0);
    require(end == 0 || received.substr(0, end).ends_with("\n3:1024\n"));
  }
}

Result<std::string> hear_firecracker(std::string_view reply) {
  Sockets sockets = make_sockets();
  say_last(sockets.theirs, reply);
  return TRY(firecracker::Exchange::begin(std::move(sockets.ours), {"GET", "/", ""})).finish();
}

void check_http(const std::string& text) {
  const auto reply = [](int status, const std::string& body) {
    return fmt::format("HTTP/1.1 {} X\r\nContent-Length: {}\r\n\r\n{}", status, body.size(), body);
  };
  require_printable(hear_firecracker(text));
  require_printable(hear_firecracker("HTTP/1.1 200 OK\r\n" + text));
  require(hear_firecracker(reply(200, text)).value_or("not " + text) == text);
  for (const std::string& body : {text, R"({"fault_message":")" + text + R"("})"}) {
    const Result<std::string> refused = hear_firecracker(reply(400, body));
    require(!refused);
    require_printable(refused);
  }
}

/// QEMU answers with the command's ID, and then `rest`.
void check_qmp(const std::string& rest) {
  Sockets sockets = make_sockets();
  const std::jthread answering([&] {
    std::array<char, 256> command{};
    require(::recv(sockets.theirs.get(), command.data(), command.size() - 1, 0) > 0);
    const std::string id = nlohmann::json::parse(command.data()).at("id").dump();
    say_last(sockets.theirs, R"({"id":)" + id + rest);
  });
  Result<qemu::Qmp> qmp = qemu::Qmp::connect(std::move(sockets.ours));
  require_printable(qmp);
  if (qmp) require_printable(qmp->wait_for_event("RESUME"));
}

void check_console(const std::string& text) {
  static constexpr std::array<std::string_view, 1> kNoise = {"!"};
  std::string wanted;
  for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos;
       start = end + 1) {
    if (text.find('!', start) > end) wanted += text.substr(start, end + 1 - start);
  }
  Sockets sockets = make_sockets();
  say_last(sockets.theirs, text);
  Console console;
  console.follow(std::move(sockets.ours), kNoise);
  require(console.text() == wanted);
}

void check_compatibility(const std::string& text) {
  const std::string ours = make_compatibility("qemu", "7.2", {{"7.0.ebx", 0x21}});
  for (const std::string& theirs : {text, ours + text}) {
    const std::optional<std::string> difference = find_difference(theirs, ours);
    require(difference ? *difference == printable(*difference) : kind_of(theirs) == "qemu");
    require(find_difference(after_running_on(theirs, ours), ours) == difference);
  }
}

void hear(std::string_view input) {
  const std::string text(input.substr(0, kLongestInput));
  std::ignore = firecracker::find_version(text, "v");
  check_greetings(text);
  check_http(text);
  check_qmp(R"(,"return":{}})"
            "\n" +
            text);
  check_qmp(R"(,"error":)" + text + "}\n");
  check_qmp(R"(,"error":{"desc":")" + text + "\"}}\n");
  check_console(text);
  check_compatibility(text);
}

}  // namespace
}  // namespace unclone::vmm

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  unclone::vmm::hear({data, size});
  return 0;
}
