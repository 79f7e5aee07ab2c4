// The guest's user-space processes, other than the agent.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/result.h"

namespace unclone::renew {

struct UserProcess {
  pid_t pid = 0;
  Path program;
};

using Census = std::vector<UserProcess>;

Result<Census> take_census();

}  // namespace unclone::renew
