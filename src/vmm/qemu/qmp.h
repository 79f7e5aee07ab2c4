// QEMU's machine protocol. QEMU is as hostile as its guest can make it, so replies are bounded.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "base/deadline.h"
#include "base/io/fd.h"
#include "base/random.h"

namespace unclone::vmm::qemu {

class Qmp {
 public:
  static Result<Qmp> connect(Fd socket);

  Result<nlohmann::json> execute(std::string_view command);
  Result<nlohmann::json> execute(std::string_view command, const nlohmann::json& arguments);
  /// Also returns if the event came during the last command.
  Result<void> wait_for_event(std::string_view name);
  /// Whether a disk has failed since the last "cont". Any thread may ask, and none waits.
  bool waits_for_disk();

 private:
  explicit Qmp(Fd socket) : socket_(std::move(socket)) {}
  Result<nlohmann::json> next_message(Deadline deadline);

  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  Fd socket_;
  std::string received_;
  std::vector<std::string> events_;
  bool waits_for_disk_ = false;
  std::uint64_t last_command_ = random_number() >> 16;
};

}  // namespace unclone::vmm::qemu
