// What udev and systemd would put into /dev and /sys. A guest runs no udev.
#pragma once

#include "base/result.h"

namespace unclone::agent {

/// After the switch to the guest's root, with the runtimes mounted.
Result<void> populate_devices();

}  // namespace unclone::agent
