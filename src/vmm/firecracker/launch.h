// All that a Firecracker process is given to start with.
#pragma once

#include "base/process/child.h"
#include "jail/needs.h"
#include "net/plumbing.h"
#include "vmm/firecracker/version.h"
#include "vmm/vmm.h"

namespace unclone::vmm::firecracker {

struct Installation {
  Path program;
  /// With its libraries, if it is not static.
  std::vector<Path> files;
  Version version;
};

struct Launch {
  /// Links its files into the folder. `boot` is null for a restore.
  static Result<Launch> prepare(const Installation& installation, const WorkFolder& folder,
                                const Machine& machine, const Boot* boot);

  Command command;
  jail::Needs needs;
  /// Its network device cannot do without a TAP. An unplugged VM's leads nowhere.
  net::DeadEnd dead_end;
};

}  // namespace unclone::vmm::firecracker
