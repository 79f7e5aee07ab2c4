// The ways in which the audit restores a snapshot: Unclone's, and other stacks' as controls.
#pragma once

#include <span>

#include "sandbox/capture.h"

namespace unclone::audit {

struct Mode {
  std::string_view name;
  /// Other stacks capture a workload while it runs.
  sandbox::Workload captured;
  Result<sandbox::Guest> (*restore)(sandbox::Host&, const sandbox::Snapshot&);
};

inline constexpr std::string_view kDefaultModes = "bare,vmgenid,post-resume,unclone";

Result<const Mode*> find_mode(std::string_view name);
/// From a list with commas.
Result<std::vector<const Mode*>> parse_modes(std::string_view names);

}  // namespace unclone::audit
