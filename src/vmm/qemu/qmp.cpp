#include "vmm/qemu/qmp.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/io/wait.h"
#include "base/text/text.h"

namespace unclone::vmm::qemu {
namespace {

using nlohmann::json;

constexpr Milliseconds kQmpPatience = 60s;
constexpr std::size_t kLongestMessage = std::size_t{16} << 10;
constexpr std::size_t kMostEvents = 64;

}  // namespace

Result<Qmp> Qmp::connect(Fd socket) {
  Qmp qmp(std::move(socket));
  TRY(qmp.execute("qmp_capabilities"));
  return qmp;
}

Result<json> Qmp::execute(std::string_view command) {
  return execute(command, json::object());
}

Result<json> Qmp::execute(std::string_view command, const json& arguments) {
  const std::scoped_lock lock(*mutex_);
  const Deadline deadline = kQmpPatience;
  const json id = ++last_command_;
  const std::string line = json{{"execute", command}, {"arguments", arguments}, {"id", id}}.dump();
  events_.clear();
  if (command == "cont") waits_for_disk_ = false;
  if (::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL) != std::ssize(line)) {
    return fail(Fault::guest, "QEMU has stopped");
  }
  for (;;) {
    json message = TRY(next_message(deadline));
    if (message["id"] != id) continue;  // An event, or a late answer to an earlier owner.
    if (message.contains("return")) return std::move(message["return"]);
    const json& error = message["error"];
    // Not copied: a copy recurses as deep as QEMU has nested it.
    const auto cause = error.find("desc");
    const bool has_cause = cause != error.end() && cause->is_string();
    return fail(Fault::internal, "QEMU refused '{}': {}", command,
                printable(has_cause ? cause->get<std::string>() : "no reason given"));
  }
}

Result<void> Qmp::wait_for_event(std::string_view name) {
  const std::scoped_lock lock(*mutex_);
  const Deadline deadline = kQmpPatience;
  while (std::ranges::count(events_, name) == 0) TRY(next_message(deadline));
  return {};
}

bool Qmp::waits_for_disk() {
  const std::unique_lock lock(*mutex_, std::try_to_lock);
  if (!lock) return false;
  const auto has_more = [&] {
    return received_.find('\n') != std::string::npos || wait_readable(socket_, 0s, "QEMU");
  };
  for (std::size_t read = 0; read < kMostEvents && has_more() && next_message(1ms);) ++read;
  return waits_for_disk_;
}

Result<json> Qmp::next_message(Deadline deadline) {
  std::size_t end = 0;
  while ((end = received_.find('\n')) == std::string::npos) {
    if (received_.size() > kLongestMessage) return fail(Fault::guest, "QEMU's reply is too long");
    if (deadline.passed()) return fail(Fault::timeout, "timed out waiting for QEMU");
    TRY(wait_readable(socket_, deadline, "QEMU"));
    std::array<char, 4096> buffer{};
    const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (got <= 0) return fail(Fault::guest, "QEMU has stopped");
    received_.append(buffer.data(), got);
  }
  json message = json::parse(std::string_view(received_).substr(0, end), nullptr, false);
  received_.erase(0, end + 1);
  if (!message.is_object()) return fail(Fault::guest, "QEMU's reply is not a JSON object");
  if (const json& event = message["event"]; event.is_string()) {
    if (events_.size() == kMostEvents) events_.erase(events_.begin());
    events_.push_back(event);
    if (event == "BLOCK_IO_ERROR") waits_for_disk_ = true;
  }
  return message;
}

}  // namespace unclone::vmm::qemu
