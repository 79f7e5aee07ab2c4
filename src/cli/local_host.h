// The host, for the commands that work on it directly.
#pragma once

#include "cli/terminal.h"
#include "sandbox/host.h"

namespace unclone::cli {

inline Result<std::unique_ptr<sandbox::Host>> open_local_host() {
  return sandbox::Host::open(TRY(sandbox::Settings::from_environment()), show_progress);
}

}  // namespace unclone::cli
