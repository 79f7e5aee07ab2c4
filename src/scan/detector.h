// A built-in rule. Its pattern finds candidates quickly, and its judge then reads around each.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace unclone::scan {

/// A judge sees this much on either side of a candidate, unless the data ends there.
inline constexpr std::size_t kContext = 16384;

struct Match {
  /// The secret, within the text judged.
  std::string_view value;
  /// What may be shown of it.
  std::string label;
  /// What the fingerprint is made from. It must not let anybody test a guess at the value.
  std::string identity;
  /// Known only by its surroundings, so it gives way to a rule that knows the value's format.
  bool generic = false;
};

struct Detector {
  std::string kind;
  std::string pattern;
  /// `end` is where the pattern's match ends in `text`.
  std::function<std::optional<Match>(std::string_view text, std::size_t end)> judge;
};

std::vector<Detector> private_key_detectors();
std::vector<Detector> token_detectors();
std::vector<Detector> password_detectors();

// What the rule for variables goes by. Names are in upper case.
bool is_path(std::string_view value);
bool has_secret_word(std::string_view name);
/// For a name that has such a word.
bool names_a_secret(std::string_view name, std::string_view value);

inline std::vector<Detector> built_in_detectors() {
  std::vector<Detector> all;
  for (const auto& group : {private_key_detectors(), token_detectors(), password_detectors()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace unclone::scan
