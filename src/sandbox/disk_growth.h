// Giving a snapshot's descendant a larger disk. The VMM starts on a file of the new size, and the
// guest then hears of it, while its workload is still frozen.
#pragma once

#include "vm/guest.h"

namespace unclone::sandbox {

/// Whether `wanted` is larger. It refuses one that is smaller.
Result<bool> disk_is_to_grow(const delta::Stack& disk, std::optional<std::uint64_t> wanted);

/// For a guest that was restored on a disk of that size.
Result<void> grow_file_system(const vm::Guest& guest, std::uint64_t size);

}  // namespace unclone::sandbox
