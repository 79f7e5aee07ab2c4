#include "image/context/dockerignore.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/text/text.h"
#include "base/text/unicode.h"

namespace unclone::image {
namespace {

/// A byte that is no part of a character of UTF-8 stands for itself, past the last of Unicode.
std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text.front());
    const auto length = static_cast<std::size_t>(std::countl_one(first));
    const bool is_whole = length > 1 && length <= text.size() && is_utf8(text.substr(0, length));
    char32_t letter = length == 0 ? first : 0x110000U + first;
    if (is_whole) {
      letter = first & (0x7FU >> length);
      for (const unsigned char next : text.substr(1, length - 1))
        letter = (letter << 6U) | (next & 0x3FU);
    }
    characters += letter;
    text.remove_prefix(is_whole ? length : 1);
  }
  return characters;
}

bool take_prefix(std::u32string_view& rest, std::u32string_view prefix) {
  if (!rest.starts_with(prefix)) return false;
  rest.remove_prefix(prefix.size());
  return true;
}

Result<char32_t> take_letter(std::u32string_view& rest) {
  take_prefix(rest, U"\\");
  if (rest.empty()) return fail(Fault::invalid, "the pattern ends after '\\' or inside '['");
  return std::exchange(rest, rest.substr(1)).front();
}

Result<char32_t> take_class_letter(std::u32string_view& rest) {
  if (rest.starts_with('-') || rest.starts_with(']'))
    return fail(Fault::invalid, "within '[', write '\\-' and '\\]' for those characters");
  return take_letter(rest);
}

/// Without "." and "..", and without a slash at either end.
std::string clean_pattern(std::string_view pattern) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(pattern, '/')) {
    if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (part != "." && (part != ".." || !pattern.starts_with('/'))) {
      parts.emplace_back(part);
    }
  }
  return join(parts, "/");
}

}  // namespace

bool Dockerignore::Token::takes(char32_t letter) const {
  bool is_listed = false;
  for (std::size_t at = 0; at < ranges.size(); at += 2)
    is_listed = is_listed || (ranges[at] <= letter && letter <= ranges[at + 1]);
  return is_listed == (kind == Kind::one_of);
}

std::vector<std::size_t> Dockerignore::Token::advance(const std::vector<std::size_t>& starts,
                                                      std::u32string_view text) const {
  std::vector<std::size_t> ends;
  if (kind == Kind::one_of || kind == Kind::none_of) {
    for (const std::size_t start : starts) {
      if (start < text.size() && takes(text[start])) ends.push_back(start + 1);
    }
    return ends;
  }
  auto start = starts.begin();
  for (std::size_t at = starts.front(); at <= text.size(); ++at) {
    if (start != starts.end() && *start == at) {
      ++start;
      ends.push_back(at);
    } else if (kind == Kind::any ||
               (text[at - 1] == '/' ? kind == Kind::folders
                                    : kind == Kind::name && ends.back() == at - 1)) {
      ends.push_back(at);
    }
  }
  return ends;
}

Result<Dockerignore::Token> Dockerignore::take_class(std::u32string_view& rest) {
  Token token{take_prefix(rest, U"^") ? Token::Kind::none_of : Token::Kind::one_of};
  while (token.ranges.empty() || !take_prefix(rest, U"]")) {
    const char32_t first = TRY(take_class_letter(rest));
    const char32_t last = take_prefix(rest, U"-") ? TRY(take_class_letter(rest)) : first;
    token.ranges += {first, last};
  }
  return token;
}

Result<std::vector<Dockerignore::Token>> Dockerignore::compile(std::u32string_view pattern) {
  using Kind = Token::Kind;
  std::vector<Token> tokens;
  // Docker takes "**" before plain text for any text, so that "**.log" matches "a/b.log".
  if (pattern.starts_with(U"**") && !pattern.starts_with(U"**/") &&
      pattern.find_first_of(U"*?[]\\", 2) == std::u32string_view::npos) {
    tokens.push_back({Kind::any});
    pattern.remove_prefix(2);
  }
  while (!pattern.empty()) {
    if (take_prefix(pattern, U"**/") || take_prefix(pattern, U"**")) {
      tokens.push_back({pattern.empty() ? Kind::any : Kind::folders});
    } else if (take_prefix(pattern, U"*")) {
      tokens.push_back({Kind::name});
    } else if (take_prefix(pattern, U"?")) {
      tokens.push_back({Kind::none_of, U"//"});
    } else if (take_prefix(pattern, U"[")) {
      tokens.push_back(TRY(take_class(pattern)));
    } else {
      const char32_t letter = TRY(take_letter(pattern));
      tokens.push_back({Kind::one_of, {letter, letter}});
    }
  }
  return tokens;
}

Result<Dockerignore> Dockerignore::parse(std::string_view bytes, std::string_view file) {
  const std::optional<std::string> text = decode_text(bytes);
  if (!text) return fail(Fault::invalid, "{} is not valid UTF-16; save it as UTF-8", file);
  Dockerignore parsed;
  for (const std::string_view whole_line : split(*text, '\n')) {
    std::string_view line = trim(whole_line);
    if (whole_line.starts_with('#') || line.empty()) continue;
    const bool is_exception = line.starts_with('!');
    if (is_exception) line = trim(line.substr(1));
    Result<std::vector<Token>> tokens = compile(characters_of(clean_pattern(line)));
    if (line.empty()) tokens = fail(Fault::invalid, "a pattern must follow '!'");
    if (!tokens) {
      return fail(Fault::invalid, "{}:{}: {}", file,
                  1 + std::count(text->data(), whole_line.data(), '\n'), tokens.error().message);
    }
    parsed.patterns_.push_back({is_exception, *std::move(tokens)});
  }
  return parsed;
}

bool Dockerignore::excludes(std::string_view path) const {
  const std::u32string text = characters_of(path);
  const auto ends_a_name = [&](std::size_t at) { return at == text.size() || text[at] == '/'; };
  for (const auto& pattern : std::views::reverse(patterns_)) {
    std::vector<std::size_t> places = {0};
    for (const Token& token : pattern.tokens) {
      places = token.advance(places, text);
      if (places.empty()) break;
    }
    if (std::ranges::any_of(places, ends_a_name)) return !pattern.is_exception;
  }
  return false;
}

bool Dockerignore::may_include_below(std::string_view folder) const {
  const std::u32string text = characters_of(folder) + U'/';
  return std::ranges::any_of(patterns_, [&](const Pattern& pattern) {
    if (!pattern.is_exception) return false;
    std::vector<std::size_t> places = {0};
    for (const Token& token : pattern.tokens) {
      places = token.advance(places, text);
      if (places.empty()) return false;
      if (places.back() == text.size()) return true;
    }
    return false;
  });
}

}  // namespace unclone::image
