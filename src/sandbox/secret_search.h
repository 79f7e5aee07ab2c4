// Looking in a snapshot for the secrets that were issued to its guest.
#pragma once

#include "scan/issued/known_traces.h"
#include "vm/factory.h"

namespace unclone::sandbox {

/// Notes in the snapshot which of `issued` it holds, and where. One that it does not hold is then
/// in none of its deltas nor its image either, not even overwritten. `guest` is the one that it was
/// taken from, running again. Returns how many bytes were new to the search.
Result<std::uint64_t> search_for_secrets(vm::Factory& vms, vm::Guest& guest,
                                         std::span<const snapshots::IssuedValue> issued,
                                         snapshots::Snapshot& snapshot, scan::KnownTraces& known,
                                         std::string_view tenant);

}  // namespace unclone::sandbox
