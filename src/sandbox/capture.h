// The one way in which a snapshot is taken.
#pragma once

#include "sandbox/guest.h"
#include "sandbox/host.h"

namespace unclone::sandbox {

enum class Workload : std::uint8_t {
  frozen,
  /// What other stacks do. Only the controls of the audit and the benchmark ask for it.
  running,
};

/// Leaves the workload frozen: the caller either drops the guest or lets it `carry_on`.
/// After a failure it has already carried on, if it can.
Result<Snapshot> capture(const Host& host, Guest& guest, Workload workload = Workload::frozen);

/// A guest that runs on after a capture is a descendant like any other, so it is renewed too.
Result<void> carry_on(const Host& host, Guest& guest);

}  // namespace unclone::sandbox
