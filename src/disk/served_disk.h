// A disk that a process of its own serves from shared deltas, so that nothing is copied.
#pragma once

#include "disk/delta_folder.h"
#include "disk/disk.h"

namespace unclone::disk {

/// Makes the folder.
Result<std::unique_ptr<Disk>> create_served_disk(const DeltaFolder& folder, const Options& options);
Result<std::unique_ptr<Disk>> open_served_disk(const DeltaFolder& folder);
Result<delta::Stack> recover_served_disk(const DeltaFolder& folder);

}  // namespace unclone::disk
