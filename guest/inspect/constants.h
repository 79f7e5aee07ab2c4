// The constants of a module, which tell what has been linked into it. Reading them is slow.
#pragma once

#include "inspect/frozen_process.h"

namespace unclone::inspect {

/// Whether `test` holds for any piece of them. The pieces overlap by more than a line of text.
bool any_constants(const FrozenProcess& process, const Module& module,
                   const std::function<bool(std::string_view)>& test);

bool has_constant(const FrozenProcess& process, const Module& module, std::string_view text);

}  // namespace unclone::inspect
