// Splitting, joining and converting text.
#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace unclone {

std::string to_hex(std::string_view bytes);
/// Whether `text` is exactly that many lower-case hex digits.
bool is_hex(std::string_view text, std::size_t digits);
std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
/// Of an error, the cause without what it quotes from a guest or a tool.
inline std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

/// The pieces between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator);

/// Text from a guest or a tool, made safe for a terminal: control characters become '?'.
std::string printable(std::string_view text);

/// The last `count` lines that are not empty, printable and indented, each after a line break.
std::string quote_tail(std::string_view text, std::size_t count);

/// The candidate that `word` is most likely a misspelling of.
std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> candidates);

/// The number that is the whole of `text`.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

}  // namespace unclone
