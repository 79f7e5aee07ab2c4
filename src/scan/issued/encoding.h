// The ways in which a program may have written a value down.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace unclone::scan {

enum class Encoding : std::uint8_t { plain, base64, base64_url, hex, hex_upper, utf16le, utf16be };

constexpr auto names_of(Encoding) {
  return std::to_array<std::string_view>(
      {"plain", "base64", "base64url", "hex", "upper-case hex", "utf-16le", "utf-16be"});
}

/// A shorter value is not searched for: it would be found by chance.
inline constexpr std::size_t kShortestValue = 8;

inline constexpr std::size_t kMostHitsPerForm = 4;

}  // namespace unclone::scan
