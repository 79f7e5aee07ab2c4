// Whether the host has the memory and the disk for more. A refusal is published as an event.
#pragma once

#include "config/config.h"
#include "service/capacity/disk_sharing.h"
#include "service/capacity/disk_space.h"
#include "service/capacity/loaded_snapshots.h"
#include "service/capacity/pool.h"
#include "service/state/events.h"
#include "service/state/node_role.h"
#include "vm/standbys.h"

namespace unclone::service {

struct Admission {
  /// Refuses unless that much more memory fits. The pool gives up clones, if that is enough to
  /// help.
  Result<void> make_room(const SandboxRecord& sandbox, std::uint64_t wanted) const;
  Result<std::shared_ptr<Charge>> admit(const SandboxRecord& sandbox) const;
  /// For bytes that are about to be written to the host's disk.
  Result<DiskSpace::Claim> admit_disk(const SandboxRecord& sandbox, std::uint64_t wanted) const;
  /// For what a launch from that disk copies.
  Result<DiskSpace::Claim> admit_launch(const SandboxRecord& sandbox,
                                        const delta::Stack& disk) const;
  /// Tells admission what belongs to no one sandbox: images, patches and standbys.
  void count_shared_memory() const;
  /// Whether the sandboxes are past the high watermark, or the host itself is nearly out of memory.
  bool under_pressure() const;

  const config::Config& config;
  snapshots::SnapshotStorage& storage;
  vm::Standbys& standbys;
  const NodeRole& node_role;
  Events& events;
  MemoryLedger& ledger;
  DiskSpace& disk_space;
  Pool& pool;
  LoadedSnapshots& loaded;
  DiskSharing& disks;
};

}  // namespace unclone::service
