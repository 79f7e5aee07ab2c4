// What a guest's first bytes on a connection say of its protocol and its server.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace unclone::intercept {

struct Opening {
  enum class Protocol : std::uint8_t { tls, http1, http2, ssh, other };
  static constexpr std::size_t kLargest = std::size_t{64} << 10;

  /// Empty if more must arrive first.
  static std::optional<Opening> read(std::string_view bytes);

  Protocol protocol = Protocol::other;
  // From TLS's ClientHello. HTTP has a name in each request.
  std::string server_name;
  std::vector<std::string> application_protocols;
};

}  // namespace unclone::intercept
