#include "scan/variables.h"

#include "base/names.h"
#include "base/text/text.h"
#include "scan/characters.h"
#include "scan/detector.h"
#include "scan/issued/issued.h"
#include "scan/scanner.h"

namespace unclone::scan {
namespace {

/// "dbPassword" and "db.password" as "DB_PASSWORD".
std::string in_upper_snake_case(std::string_view name) {
  static constexpr Alphabet kLower("a-z");
  static constexpr Alphabet kUpper("A-Z");
  std::string words;
  for (char last = '_'; const char letter : name) {
    if (kLower.has(std::exchange(last, letter)) && kUpper.has(letter)) words += '_';
    if (kLower.has(letter)) {
      words += static_cast<char>(letter - 'a' + 'A');
    } else {
      words += kAlphanumeric.has(letter) ? letter : '_';
    }
  }
  return words;
}

/// Such as "4096" or "false". A stand-in is not among these: "changeme" is a password that works.
bool is_setting(std::string_view value) {
  static constexpr auto kWords = std::to_array<std::string_view>(
      {"true", "false", "none", "null", "auto", "enabled", "disabled"});
  return value.size() < 4 || std::ranges::count(kWords, to_lower(value)) != 0 || is_path(value) ||
         (value.size() < kShortestValue && parse_number<std::uint32_t>(value));
}

/// These are too common in programs for a scan to go by, and often name a method, as AUTH=basic.
bool may_name_a_login(std::string_view words) {
  static constexpr auto kEndings =
      std::to_array<std::string_view>({"_AUTH", "_AUTHORIZATION", "_BEARER", "_COOKIE", "_PAT"});
  const std::string name = fmt::format("_{}", words);
  return words == "KEY" || words == "PASS" ||
         std::ranges::any_of(kEndings, [&](auto ending) { return name.ends_with(ending); });
}

}  // namespace

Result<bool> is_key(std::string_view entry) {
  const std::string_view name = entry.substr(0, entry.find('='));
  const std::string_view value = trim(entry.substr(std::min(name.size() + 1, entry.size())));
  if (is_setting(value) || value.starts_with(kPlaceholderPrefix)) return false;
  const std::string words = in_upper_snake_case(name);
  if (has_secret_word(words) && names_a_secret(words, value)) return true;
  // No format is this short, and most callers need not wait for the rules to be compiled.
  if (value.size() < 12) return false;
  if (may_name_a_login(words)) return true;
  static const Result<Scanner> kScanner = Scanner::compile();
  const Scanner scanner = TRY(kScanner);
  return !TRY(scanner.scan(Image({{0, entry}}))).clean();
}

}  // namespace unclone::scan
