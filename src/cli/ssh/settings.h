// What ssh must be told to reach sandboxes, on its command line or in ~/.ssh/config.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::cli::ssh {

/// A sandbox's host name is its name or ID, and then this.
inline constexpr std::string_view kHostSuffix = ".unclone";

/// The sandbox that a host name stands for. The suffix may be left out.
Result<std::string> sandbox_of(std::string_view host);

/// Where the settings make ssh look for the agent of each host.
Path agents_folder();

/// Lines such as "User root".
Result<std::vector<std::string>> client_settings();

/// A block for ~/.ssh/config. It names the daemon, as an editor has none of a shell's variables.
Result<std::string> config_block();

/// One word for a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace unclone::cli::ssh
