// What all the sandboxes of a rig take from the host.
#pragma once

#include "bench/rig.h"

namespace unclone::bench {

/// In MiB.
struct Footprint {
  static Result<Footprint> of(Rig& rig);
  Footprint operator-(const Footprint& other) const {
    return {memory - other.memory, disk - other.disk};
  }

  /// The VMMs' own memory and page tables, and each image and each delta of a patch once.
  double memory = 0;
  /// The files of VMs and of loaded snapshots, each once however many names it has.
  double disk = 0;
};

}  // namespace unclone::bench
