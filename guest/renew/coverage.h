// Whether a process holds randomness that no restore renews.
#pragma once

#include "inspect/frozen_process.h"
#include "inspect/generators.h"
#include "wire/lifecycle.h"

namespace unclone::renew {

/// Nothing if it is covered.
std::optional<wire::Uncovered> classify(const inspect::FrozenProcess& process,
                                        const inspect::Generators& generators);

}  // namespace unclone::renew
