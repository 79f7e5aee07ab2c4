// Cutting a guest's bytes into pieces for a model, without cutting a character of UTF-8 in two.
#pragma once

#include <bit>
#include <string_view>

#include "base/text/units.h"

namespace unclone::cli::mcp {

/// The most that one reply shows.
inline constexpr std::size_t kExcerptSize = 24 * kKiB;

inline bool continues_character(char byte) {
  return (byte & 0xc0) == 0x80;
}

/// Without a character that its last bytes only begin.
inline std::string_view whole_characters(std::string_view bytes) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, bytes.size()); ++back) {
    const char byte = bytes[bytes.size() - back];
    if (continues_character(byte)) continue;
    const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(byte)));
    return bytes.substr(0, length > back ? bytes.size() - back : bytes.size());
  }
  return bytes;
}

/// At most `size` bytes of the start.
inline std::string_view start_of(std::string_view bytes, std::size_t size) {
  return bytes.size() <= size ? bytes : whole_characters(bytes.substr(0, size));
}

/// At most `size` bytes of the end.
inline std::string_view end_of(std::string_view bytes, std::size_t size) {
  if (bytes.size() <= size) return bytes;
  bytes.remove_prefix(bytes.size() - size);
  for (int skipped = 0; skipped < 3 && continues_character(bytes.front()); ++skipped)
    bytes.remove_prefix(1);
  return bytes;
}

}  // namespace unclone::cli::mcp
