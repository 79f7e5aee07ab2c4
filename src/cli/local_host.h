// The host, for the commands that work on it directly and not through the daemon.
#pragma once

#include "cli/terminal.h"
#include "config/config.h"
#include "daemon/host.h"

namespace unclone::cli {

inline Result<std::unique_ptr<daemon::Host>> open_local_host() {
  return daemon::Host::open(TRY(config::Config::load()).host, show_progress);
}

}  // namespace unclone::cli
