// A running guest's disk at one instant, for the host to look at.
//
// This is no capture. Nothing can run on from the result, so no hook runs, no secret is withdrawn
// and nothing is renewed.
#pragma once

#include "config/settings.h"
#include "vm/guest.h"

namespace unclone::sandbox {

struct LiveDisk {
  delta::Stack content;
  /// It holds all that the guest had written before the call.
  bool flushed = false;
};

Result<void> while_paused(const vm::Guest& guest, const std::function<Result<void>()>& step);

/// The VM is paused for the seal alone.
Result<LiveDisk> seal_live_disk(const config::Settings& settings, const vm::Guest& guest);

}  // namespace unclone::sandbox
