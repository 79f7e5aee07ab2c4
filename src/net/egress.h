// Where a sandbox may connect to.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace unclone::net {

/// `deny` wins over `allow`, and `open` decides the rest. Stored: fields may only be appended.
struct Egress {
  bool open = true;
  /// Destinations, as `parse_destination` returns them.
  std::vector<std::string> allow;
  std::vector<std::string> deny;

  static Egress off() { return {false}; }
  bool leads_out() const { return open || !allow.empty(); }
  bool operator==(const Egress&) const = default;
};

/// Users' words for Egress::open.
enum class Otherwise : std::uint8_t { off, open };
constexpr std::array<std::string_view, 2> names_of(Otherwise /*any*/) {
  return {"off", "open"};
}

inline constexpr std::size_t kMostDestinations = 1000;

/// An address, a CIDR, "example.com" or "*.example.com", with or without ":PORT", in its canonical
/// form.
Result<std::string> parse_destination(std::string_view text);

/// The same, but no CIDR.
Result<std::string> parse_host(std::string_view text);

/// The canonical form of the name or address of one server. Empty if it is neither.
std::string one_host(std::string_view text);

/// An address or a CIDR, as a canonical CIDR.
Result<std::string> parse_range(std::string_view text);

}  // namespace unclone::net
