// The ways in which the audit restores a snapshot: Unclone's, and other stacks' as controls.
#pragma once

#include <string_view>

#include "audit/probe.h"
#include "sandbox/capture.h"

namespace unclone::audit {

struct Mode {
  std::string_view name;
  std::string_view about;
  /// Other stacks capture a workload while it runs, and have no hooks in it.
  sandbox::Workload captured;
  Result<vm::Guest> (*restore)(vm::Factory&, const snapshots::Snapshot&);
  bool keeps_identity = false;
  bool keeps_statistical = false;
  /// The snapshot is of a running clone, which goes on and is compared with its children.
  bool forks = false;

  bool is_control() const { return captured == sandbox::Workload::running; }
  bool keeps(Nature nature) const {
    return (nature == Nature::identity && keeps_identity) ||
           (nature == Nature::statistical && keeps_statistical);
  }
};

inline constexpr std::string_view kDefaultModes = "bare,vmgenid,post-resume,unclone";

Result<const Mode*> find_mode(std::string_view name);

/// From a list with commas.
Result<std::vector<const Mode*>> parse_modes(std::string_view names);

}  // namespace unclone::audit
