// Keeps a stack shallow, and free of much that is hidden.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "delta/stack.h"

namespace unclone::delta {

/// Makes an empty delta for a memory or disk of that size.
using MakeDelta = std::function<Result<Delta>(std::uint64_t size)>;

/// The same content, with the deltas from `first` up to `end` as one new delta, which has only what
/// is visible of them.
Result<Stack> merge(const Stack& stack, std::size_t first, std::size_t end, const MakeDelta& make);

/// For each delta, how many other sandboxes and snapshots keep it too.
using Sharers = std::map<DeltaId, std::uint64_t>;
/// The caller and its sandbox have `own_holders` copies of the stack, this one included.
Sharers count_sharers(const Stack& stack, long own_holders);

/// A delta of which so much is hidden that a merge of it alone is worth its cost.
std::optional<std::size_t> find_wasteful(const Stack& stack, const Sharers& sharers);

/// The same content, after the merges that are worth their cost. Mostly there are none. Over many
/// captures, depth and the times that a byte is copied both grow with the logarithm of their
/// number.
Result<Stack> compact(Stack stack, const MakeDelta& make, const Sharers& sharers = {});

}  // namespace unclone::delta
