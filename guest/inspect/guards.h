// Judges the guards under which hooks have registered generators.
#pragma once

#include <guard.h>

#include "inspect/frozen_process.h"
#include "inspect/generators.h"

namespace unclone::inspect {

bool has_systems_seed(const MemoryReader& read, const notes::Guard& guard);

/// Notes each thread that stands in the code of one of these guards as busy.
void find_threads_in_mid_draw(const FrozenProcess& process, std::span<const notes::Guard> guards,
                              Generators& generators);

}  // namespace unclone::inspect
