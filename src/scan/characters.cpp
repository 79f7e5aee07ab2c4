#include "scan/characters.h"

#include <algorithm>
#include <cmath>

#include "base/text/base64.h"
#include "base/text/text.h"

namespace unclone::scan {

std::string_view Alphabet::after(std::string_view text, std::size_t at, std::size_t most) const {
  text = text.substr(std::min(at, text.size()), most);
  std::size_t size = 0;
  while (size < text.size() && has(text[size])) ++size;
  return text.substr(0, size);
}

std::string_view Alphabet::before(std::string_view text, std::size_t at, std::size_t most) const {
  std::size_t size = 0;
  while (size < std::min(at, most) && has(text[at - size - 1])) ++size;
  return text.substr(at - size, size);
}

std::string decode_leniently(std::string_view digits) {
  std::string standard(digits.substr(0, digits.size() / 4 * 4));
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  return from_base64(standard).value_or("");
}

double entropy(std::string_view text) {
  std::array<unsigned, 256> counts{};
  for (const char byte : text) ++counts[static_cast<unsigned char>(byte)];
  double bits = 0;
  for (const unsigned count : counts) {
    const double share = count / static_cast<double>(text.size());
    if (count != 0) bits -= share * std::log2(share);
  }
  return bits;
}

bool looks_random(std::string_view text) {
  text = text.substr(0, 128);
  std::size_t counted = 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[at - 1] || text[at] == text[at - 1] + 1) ++counted;
  }
  if (2 * counted > text.size() || entropy(text) < 2.5) return false;
  const std::string lower = to_lower(text);
  return std::ranges::none_of(
      std::array{"example", "xxxxxx", "placeholder", "redacted"},
      [&](const char* word) { return lower.find(word) != std::string::npos; });
}

bool is_placeholder(std::string_view text) {
  if (text.empty() || entropy(text) < 1.5) return true;
  // A reference to a variable, or a gap in a format.
  if (std::string_view("$<{[(`").find(text.front()) != std::string_view::npos) return true;
  const std::string lower = to_lower(text);
  for (const char* part : {"${", "$(", "{{", "%(", "...", "***", "xxxx", "example", "your",
                           "changeme", "change_me", "change-me", "placeholder", "redacted"}) {
    if (lower.find(part) != std::string::npos) return true;
  }
  // Or nothing but words for the thing itself.
  std::string_view rest = lower;
  static constexpr auto kWords = std::to_array<std::string_view>(
      {"password", "passwd", "passphrase", "pass", "pwd",   "word",  "secret",        "token",
       "key",      "api",    "access",     "auth", "user",  "name",  "proxy",         "my",
       "some",     "the",    "here",       "test", "dummy", "fake",  "foo",           "bar",
       "baz",      "none",   "null",       "true", "false", "value", "x-oauth-basic", "%s",
       "%20",      "%40",    "_",          "-",    " ",     "@"});
  while (!rest.empty()) {
    const auto* const word =
        std::ranges::find_if(kWords, [&](std::string_view one) { return rest.starts_with(one); });
    if (word == kWords.end()) return false;
    rest.remove_prefix(word->size());
  }
  return true;
}

}  // namespace unclone::scan
