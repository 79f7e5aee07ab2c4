// New sandboxes from one instant of a running one.
#pragma once

#include "service/birth.h"

namespace unclone::service {

inline constexpr std::size_t kLargestFork = 256;

/// Makes all `count` children or none. The parent runs on either way.
Result<std::vector<SandboxRecord>> fork(Service& service, const SandboxId& parent,
                                        std::size_t count, const Wishes& wishes);

}  // namespace unclone::service
