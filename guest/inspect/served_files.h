// Mapped files whose pages come from a server, as on FUSE and NFS. The server may be frozen with
// the rest of the workload, and the agent would then wait for ever for a file or a page.
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

#include "base/process/memory_map.h"
#include "inspect/memory_reader.h"

namespace unclone::inspect {

/// As a map spells them.
using Devices = std::set<std::string, std::less<>>;

Devices served_devices();

/// Whether the process is the server of a FUSE mount.
bool serves_files(pid_t pid);

std::vector<Mapping> find_served_mappings(std::string_view maps, const Devices& served);

/// Like `read`, but of these mappings it reads only pages that the process already has.
MemoryReader without_waiting_for(std::vector<Mapping> served, pid_t pid, MemoryReader read);

}  // namespace unclone::inspect
