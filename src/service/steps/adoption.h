// Taking over the VM that an earlier daemon has left running.
#pragma once

#include "service/capacity/disk_space.h"
#include "service/state/credential_cache.h"
#include "service/state/events.h"
#include "service/state/instance_table.h"
#include "service/state/leftovers.h"
#include "service/steps/mounts.h"
#include "service/steps/recorder.h"
#include "snapshots/coordinator.h"
#include "snapshots/storage.h"
#include "vm/network.h"

namespace unclone::service {

struct Adoption {
  /// For whoever has the lock of a sandbox that runs, and is not in the table of instances. If its
  /// VM has ended or is hostile, the sandbox is lost. If that is only slow, this fails and may be
  /// tried again.
  Result<void> adopt(const SandboxRecord& record) const;

  const config::Settings& settings;
  catalog::Database& database;
  const store::Store& store;
  snapshots::SnapshotStorage& storage;
  const snapshots::Coordinator& coordinator;
  vm::Network& network;
  Events& events;
  InstanceTable& instances;
  Leftovers& leftovers;
  DiskSpace& disk_space;
  const Recorder& recorder;
  const Mounts& mounts;
  const CredentialCache& credential_cache;

 private:
  Result<std::vector<volume::Mount>> reopen_mounts(const SandboxRecord& record) const;
  Result<vm::Guest> take_control(const SandboxRecord& record, Leftover& left) const;
  void bring_up_to_date(const SandboxRecord& record, vm::Guest& guest) const;
};

}  // namespace unclone::service
