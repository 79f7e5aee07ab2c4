// What this host can do, what it lacks, and the command that mends it.
#pragma once

#include <string>
#include <vector>

#include "sandbox/settings.h"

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

/// Downloads nothing, and builds no image.
std::vector<Check> check_host(const sandbox::Settings& settings);

}  // namespace unclone::cli
