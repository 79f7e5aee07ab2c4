// Gives a guest its volumes, and keeps them out of its snapshots.
#pragma once

#include "vm/guest.h"
#include "volume/folder.h"

namespace unclone::vm {

/// Once for each guest, while its workload is frozen. It then has these mounts and no others. A
/// guest that is given none loses those in its snapshot at its renewal.
Result<void> attach_volumes(Guest& guest, std::vector<volume::Mount> mounts,
                            Deadline deadline = kCallTimeout);

/// For a guest that an earlier process left running. It does not wait, and comes before any call
/// that does: the agent itself may be waiting for a volume.
void adopt_volumes(Guest& guest, std::vector<volume::Mount> mounts);

/// Has the guest write back and forget what it has cached of them, while its workload runs.
Result<void> drop_volume_caches(const Guest& guest, Deadline deadline);
/// The same after a Quiesce. Then no request is under way, and the agent is silent again.
Result<void> settle_volumes(const Guest& guest, Deadline deadline);

}  // namespace unclone::vm
