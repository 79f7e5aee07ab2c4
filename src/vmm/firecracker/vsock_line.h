// The line to an agent through Firecracker's vsock device.
//
// A capture resets the guest's connections, in the VM that runs on as well. So the line dials in
// the background, as often as it must, and keeps what is sent until the agent has answered.
#pragma once

#include <optional>

#include "base/deadline.h"
#include "vmm/line.h"
#include "wire/vsock.h"

namespace unclone::vmm::firecracker {

struct Destination {
  /// Connects to the device's Unix socket.
  std::function<Result<Fd>()> connect;
  wire::VsockAddress agent;
  /// How long the guest may refuse connections. Empty while it boots.
  std::optional<Milliseconds> refusals;
  /// When a connection with no answer is given up for another. It doubles each time.
  std::optional<Milliseconds> silence;
};

struct VsockLine {
  static VsockLine to(Destination destination);

  std::unique_ptr<Line> line;
  /// Moves the line to a new connection. Nothing may be on its way in either direction. It does
  /// nothing once the line is gone.
  std::function<void()> redial;
};

/// Where the agent's own bytes begin in what a new connection brought, if they do yet.
Result<std::optional<std::size_t>> check_greeting(std::string_view received,
                                                  wire::VsockAddress agent);

}  // namespace unclone::vmm::firecracker
