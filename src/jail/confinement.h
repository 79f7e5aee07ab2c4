// Confinement on this host as a whole.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "jail/settings.h"

namespace unclone::jail {

/// Removes the cgroups and frees the IDs of the cells whose process and owner are both gone. Any
/// process may call it at any time.
void sweep();

struct Weakness {
  std::string what;
  std::string fix;
  bool stops_everything = false;
};

/// What cells that work under `home` will lack, the worst first.
std::vector<Weakness> weaknesses(const Settings& settings, const Path& home);

}  // namespace unclone::jail
