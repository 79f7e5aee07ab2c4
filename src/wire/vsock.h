// The control channel on a VMM that has vsock and no virtio-serial.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace unclone::wire {

/// The kernel argument that tells the agent on which port to listen.
inline constexpr std::string_view kVsockArgument = "unclone.vsock_port=";

/// Stored: fields may only be appended.
struct VsockAddress {
  std::uint32_t cid = 0;
  std::uint32_t port = 0;

  /// The agent sends its own, and a line break, first on every connection. What follows goes on
  /// from where the connection before stopped, until a Hello starts a new conversation.
  std::string text() const { return fmt::format("{}:{}", cid, port); }
};

}  // namespace unclone::wire
