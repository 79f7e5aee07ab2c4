// Keeping a PATH that a template or a caller has set in login shells, whose /etc/profile resets it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::agent {

/// Has /etc/profile take PATH back from the variable that `with_login_path` adds.
Result<void> install_login_path();

/// `chosen` is the part of a command's environment that is not the agent's default.
std::vector<std::string> with_login_path(std::vector<std::string> chosen);

}  // namespace unclone::agent
