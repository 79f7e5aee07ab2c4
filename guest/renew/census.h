// The guest's user-space processes, other than the agent.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/result.h"
#include "inspect/generators.h"
#include "inspect/served_files.h"
#include "wire/lifecycle.h"

namespace unclone::renew {

struct UserProcess {
  pid_t pid = 0;
  /// Its memory is reached through this. It is `pid` unless the first thread has ended.
  pid_t live_thread = 0;
  Path program;

  /// These are filled by `look_inside`.
  std::vector<inspect::Range> ranges;
  std::optional<wire::Uncovered> uncovered;
  std::vector<inspect::Busy> busy;
};

using Census = std::vector<UserProcess>;

Result<Census> take_census();

/// Only for a process that is frozen: what this finds holds until it runs again.
void look_inside(UserProcess& process, const inspect::Devices& served = inspect::served_devices());

}  // namespace unclone::renew
