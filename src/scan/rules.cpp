#include "scan/rules.h"

#include <algorithm>

#include "base/names.h"
#include "base/text/toml_table.h"
#include "base/text/units.h"
#include "scan/detector.h"
#include "scan/patterns.h"

namespace unclone::scan {
namespace {

constexpr std::size_t kMostOwnRules = 100;
constexpr std::size_t kLongestPattern = 500;
constexpr std::size_t kMostAllowed = 10'000;

std::vector<std::string_view> kinds_with(const Rules& rules) {
  static const std::vector<Detector> built_in = built_in_detectors();
  std::vector<std::string_view> kinds;
  kinds.reserve(built_in.size() + rules.own.size());
  for (const Detector& detector : built_in) kinds.emplace_back(detector.kind);
  for (const UserRule& rule : rules.own) kinds.emplace_back(rule.name);
  return kinds;
}

Result<UserRule> read_rule(const TomlTable& table, const Rules& earlier) {
  TRY(table.allow_only({"name", "pattern", "random"}));
  TRY(table.require("name"));
  TRY(table.require("pattern"));
  UserRule rule;
  TRY(table.read("name", rule.name, [&](std::string_view name) -> Result<std::string> {
    TRY(check_name("a rule", name));
    if (earlier.own.size() == kMostOwnRules) {
      return fail(Fault::invalid, "a file may hold at most {} rules", kMostOwnRules);
    }
    if (std::ranges::count(kinds_with(earlier), name) != 0) {
      return fail(Fault::invalid, "there is already a rule '{}'", name);
    }
    return std::string(name);
  }));
  TRY(table.read("pattern", rule.pattern, [](std::string_view text) -> Result<std::string> {
    if (text.size() > kLongestPattern) {
      return fail(Fault::invalid, "it may be at most {} bytes long", kLongestPattern);
    }
    const std::string pattern(text);
    TRY(Patterns::compile({&pattern, 1}, Patterns::Starts::tracked));
    return pattern;
  }));
  TRY(table.read("random", rule.random, parse_truth));
  return rule;
}

}  // namespace

Result<void> check_allow_entry(std::string_view entry, const Rules& rules) {
  const std::size_t colon = entry.find(':');
  const std::string_view kind = entry.substr(0, colon);
  const std::vector<std::string_view> kinds = kinds_with(rules);
  if (std::ranges::count(kinds, kind) == 0) {
    const std::optional<std::string_view> meant = nearest(kind.substr(0, 80), kinds);
    return fail(
        Fault::invalid,
        "an allowed secret is a rule's name or a fingerprint, as 'unclone scan' shows them{}",
        meant ? fmt::format("; did you mean '{}'?", *meant) : "");
  }
  if (colon == std::string_view::npos || is_hex(entry.substr(colon + 1), 16)) return {};
  return fail(Fault::invalid, "a fingerprint is '{}:' and 16 lower-case hex digits", kind);
}

Result<Rules> parse_rules(std::string_view text, const Path& file) {
  const TomlTable root = TRY(TomlTable::parse(text, file));
  TRY(root.allow_only({"allow", "rule"}));
  Rules rules;
  const std::vector<TomlTable> tables = TRY(root.tables("rule"));
  for (const TomlTable& table : tables) rules.own.push_back(TRY(read_rule(table, rules)));
  TRY(root.read_list("allow", rules.allow, [&](std::string_view entry) -> Result<std::string> {
    if (rules.allow.size() == kMostAllowed) {
      return fail(Fault::invalid, "it may hold at most {} entries", kMostAllowed);
    }
    TRY(check_allow_entry(entry, rules));
    return std::string(entry);
  }));
  return rules;
}

Result<Rules> read_rules(const Path& file) {
  return parse_rules(TRY(read_toml_file(file)), file);
}

}  // namespace unclone::scan
