// Which of a process's mappings are marked MADV_WIPEONFORK.
//
// /proc says so only in smaps, for which the kernel walks every page that the process has. A BPF
// iterator over the mappings reads the same flag, and touches no page.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/result.h"

namespace unclone::inspect {

/// Whether this kernel has such an iterator, as Linux has since 6.1 if it was built with BTF. The
/// first call is slow, and tries the iterator on a mapping of this process.
bool can_list_wipe_on_fork();

/// Where they start, in order. Its first thread must be alive, as some kernels find no other.
Result<std::vector<std::uint64_t>> list_wipe_on_fork(pid_t pid);

}  // namespace unclone::inspect
