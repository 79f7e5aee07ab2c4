// Who in a process has drawn randomness from the system, as the hooks have recorded it.
#pragma once

#include "inspect/frozen_process.h"
#include "inspect/generators.h"

namespace unclone::inspect {

/// The address of a variable of preload.so that starts with this mark.
std::optional<std::uint64_t> find_among_hooks_variables(const FrozenProcess& process,
                                                        std::uint64_t mark);

/// Fills `draws` and `all_draws`, and sets `has_hooks` and `is_visible`, if the process has the
/// hooks.
void read_draws(const FrozenProcess& process, Generators& generators);

/// Whether its module may have kept the bytes, or a generator that was seeded with them.
bool may_be_held(const Draw& draw, std::span<const Draw> all);

}  // namespace unclone::inspect
