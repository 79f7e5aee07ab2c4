// The host, for the commands that work on it directly and not through the daemon.
#pragma once

#include "cli/terminal.h"
#include "sandbox/host.h"
#include "service/config.h"

namespace unclone::cli {

inline Result<std::unique_ptr<sandbox::Host>> open_local_host() {
  return sandbox::Host::open(TRY(service::Config::load()).host, show_progress);
}

}  // namespace unclone::cli
