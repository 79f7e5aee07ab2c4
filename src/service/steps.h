// The steps that several operations share. Each tells the event stream what it did.
#pragma once

#include "catalog/snapshots.h"
#include "sandbox/restore.h"
#include "service/service.h"

namespace unclone::service {

using catalog::SandboxRecord;
using catalog::SnapshotRecord;
using catalog::State;

/// A sandbox whose turn is held, so that its state cannot change under the holder.
struct Held {
  Turns::Turn turn;
  SandboxRecord record;
  /// Null unless it runs.
  std::shared_ptr<Resident> resident;
};

/// Refuses a sandbox that is in none of `states`. It adopts a VM that is still an orphan.
Result<Held> hold(Service& service, const SandboxId& id, std::initializer_list<State> states,
                  Deadline deadline = 2min);
/// The same without adopting, so a sandbox that runs may have no resident.
Result<Held> hold_record(Service& service, const SandboxId& id, std::initializer_list<State> states,
                         Deadline deadline = 2min);
/// Records what has already happened to a sandbox's VM. It waits for the database, and leaves the
/// write to `Service::arrears` if the disk is full.
Result<void> catch_up(Service& service, const SandboxId& id, const Arrears::Write& write);
/// Makes a record say that its sandbox is this node's.
void make_own(const Service& service, SandboxRecord& record);
Failure wrong_state(const SandboxRecord& record);

/// Refuses if the tenant's quota has no room for that many more sandboxes, and that much more
/// memory and disk. It binds only inside the transaction that adds them.
Result<void> check_quota(Service& service, const std::string& tenant, std::int64_t sandboxes,
                         std::uint64_t memory, std::optional<std::uint64_t> disk = {});

/// Publishes what a snapshot's policy decided about a sandbox, if `outcome` is a decision of it.
Result<void> tell_policy(Service& service, const SandboxRecord& sandbox, const SnapshotId& snapshot,
                         Result<void> outcome);

/// Refuses unless that much more memory fits. The pool gives up clones, if that is enough to help.
Result<void> make_room(Service& service, const SandboxRecord& sandbox, std::uint64_t wanted);
Result<std::shared_ptr<Charge>> admit(Service& service, const SandboxRecord& sandbox);
/// For bytes that are about to be written to the host's disk.
Result<DiskSpace::Claim> admit_disk(Service& service, const SandboxRecord& sandbox,
                                    std::uint64_t wanted);

/// The restore path, for a sandbox that has been admitted. `purpose` names the operation. After a
/// failure the workload has not run; see also Clone::started.
Result<Clone> start_clone(Service& service, const SandboxRecord& sandbox,
                          const sandbox::Snapshot& snapshot, std::shared_ptr<Charge> charge,
                          sandbox::RestoreOptions options, std::string_view purpose);

/// Makes a record say that its sandbox runs in `guest`.
Result<void> note_running(Service& service, SandboxRecord& record, const sandbox::Guest& guest,
                          const catalog::RenewalRecord& renewal);
/// That of its last VM.
Result<catalog::Blueprint> blueprint_of(Service& service, const SandboxRecord& record);

void tell_renewal(Service& service, const SandboxRecord& sandbox, const SnapshotId& snapshot,
                  const catalog::RenewalRecord& renewal);
void tell_state(Service& service, const SandboxRecord& sandbox, std::string detail, bool ok = true);

}  // namespace unclone::service
