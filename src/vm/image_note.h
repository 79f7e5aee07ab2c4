// Which image a VM has moved to, for a process that adopts the VM.
//
// A capture may give a running VM a new image, and the catalog hears of that only later, if at all.
#pragma once

#include "snapshots/snapshot.h"

namespace unclone::vm {

/// Before the VM in that folder is given the image.
Result<void> note_image(const WorkFolder& folder, const snapshots::MemoryImage& memory);

/// The ID of `image`, which the VM in that folder has. `at_launch` is the one that it started on.
/// If a crash has left that in doubt the ID is new, which costs only storing the image again.
Result<MemoryId> identify_image(const WorkFolder& folder, const vmm::VerifiedImage& image,
                                const MemoryId& at_launch);

}  // namespace unclone::vm
