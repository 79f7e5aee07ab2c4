// Keeps a stack shallow, and free of much that is hidden.
#pragma once

#include <functional>

#include "delta/stack.h"

namespace unclone::delta {

/// Makes an empty delta for a memory or disk of that size.
using MakeDelta = std::function<Result<Delta>(std::uint64_t size)>;

/// The same content, with the deltas from `first` up to `end` as one new delta, which has only what
/// is visible of them.
Result<Stack> merge(const Stack& stack, std::size_t first, std::size_t end, const MakeDelta& make);

/// The same content, after the merges that are worth their cost. Mostly there are none. Over many
/// captures, depth and the times that a byte is copied both grow with the logarithm of their
/// number.
Result<Stack> compact(Stack stack, const MakeDelta& make);

}  // namespace unclone::delta
