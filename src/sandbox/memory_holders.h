// Which processes and files have places in a snapshot's memory.
#pragma once

#include "vm/factory.h"

namespace unclone::sandbox {

bool is_agent(const wire::Holder& holder);
/// For people: "python3 (PID 81)".
std::string name_of_process(const wire::Holder& holder);

/// A list for each offset. Only the guest's kernel knows, so the snapshot is restored, without a
/// network and with its workload still frozen, and its agent is asked.
Result<std::vector<std::vector<wire::Holder>>> find_holders(vm::Factory& vms,
                                                            const snapshots::Snapshot& snapshot,
                                                            std::span<const std::uint64_t> offsets);

}  // namespace unclone::sandbox
