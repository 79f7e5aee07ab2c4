// Removing the stored objects and layers that the catalog no longer names.
#pragma once

#include "sandbox/host.h"

namespace unclone::sandbox {

/// To be held from storing something until the catalog names it. No sweep runs meanwhile, in this
/// process or another.
Result<Fd> hold_off_sweeps(const Host& host);

/// Returns false, having done nothing, if sweeps are still held off at the deadline.
Result<bool> sweep(Host& host, Deadline deadline = 0s);

}  // namespace unclone::sandbox
