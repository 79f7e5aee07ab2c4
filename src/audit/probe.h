// What the audit looks at.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "image/families.h"

namespace unclone::audit {

/// What a probe's values are, which decides how they are judged.
enum class Nature : std::uint8_t {
  secret,       ///< Renewed at every restore.
  identity,     ///< Renewed in a new sandbox.
  statistical,  ///< Renewed in a fresh one.
  clock,        ///< A clone's error, in milliseconds.
  window,       ///< A clone's first draws.
  inherent,
};

/// The program that answers it.
enum class Source : std::uint8_t { native, python, node, java, family, command };

struct Probe {
  std::string name;
  std::string_view topic;
  Source source;
  Nature nature;
  /// What is read, or the user's command.
  std::string about;
  /// It is left out if the template lacks its runtime.
  bool is_optional = false;
};

/// In the order of the report.
std::span<const Probe> built_in_probes();

/// The same, with the probes of `families` in their place.
std::vector<Probe> probes_with(std::span<const image::Family> families);

/// Each is "NAME=COMMAND", and no name may be that of one of `others`.
Result<std::vector<Probe>> parse_users_probes(std::span<const std::string> entries,
                                              std::span<const Probe> others);

/// The hex digits of one draw of the probe `window`.
inline constexpr std::size_t kDrawDigits = 16;

}  // namespace unclone::audit
