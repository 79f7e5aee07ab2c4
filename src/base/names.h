// The names that users give to things.
#pragma once

#include <string_view>

#include "base/result.h"
#include "base/text/text.h"

namespace unclone {

/// A name is safe in a path, a URL and a log line. `owner` completes "the name of ...".
inline Result<void> check_name(std::string_view owner, std::string_view name,
                               std::size_t longest = 64) {
  constexpr std::string_view kFirst = "abcdefghijklmnopqrstuvwxyz0123456789";
  const std::string lower = to_lower(name);
  if (name.size() <= longest && lower.find_first_of(kFirst) == 0 &&
      lower.find_first_not_of(std::string(kFirst) + "._-") == std::string::npos) {
    return {};
  }
  return fail(Fault::invalid,
              "'{}' cannot be the name of {}: use up to {} letters, digits, '.', '_' and '-', "
              "starting with a letter or digit",
              printable(name.substr(0, 2 * longest)), owner, longest);
}

/// What a guest has in place of a credential is this and the credential's name.
inline constexpr std::string_view kPlaceholderPrefix = "unclone-placeholder-";

inline std::string placeholder_of(std::string_view credential) {
  return std::string(kPlaceholderPrefix).append(credential);
}

}  // namespace unclone
