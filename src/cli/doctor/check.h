// One line of the doctor's report.
#pragma once

#include <cstdint>
#include <string>

namespace unclone::cli {

enum class Health : std::uint8_t {
  ok,
  /// Sandboxes run, but slower, with less, or less safely.
  weak,
  /// Sandboxes cannot run, or templates cannot be built.
  missing,
};

struct Check {
  std::string id;
  Health health = Health::ok;
  std::string detail;
  std::string fix;
};

}  // namespace unclone::cli
