// What several operations read from the record of a sandbox, or write into it.
#pragma once

#include "catalog/sandboxes.h"
#include "catalog/snapshots.h"
#include "store/store.h"
#include "vm/guest.h"

namespace unclone::service {

using catalog::SandboxRecord;

using catalog::SnapshotRecord;

using catalog::State;

Failure wrong_state(const SandboxRecord& record);

/// What a running sandbox takes up on its host. Its deltas there are not those in the store.
catalog::Holding holding_on_host(const disk::Disk& disk);
/// The same for a new one, if its disk is served.
catalog::Holding holding_on_host(const catalog::Manifest& origin);

/// Makes a record say that its sandbox runs in `guest`.
Result<void> note_running(const store::Store& store, SandboxRecord& record, const vm::Guest& guest,
                          const catalog::RenewalRecord& renewal);

/// That of its last VM.
Result<catalog::Blueprint> blueprint_of(catalog::Database& database, const SandboxRecord& record);

/// A port with no rule is private and wakes nothing, unless the sandbox was created otherwise.
catalog::PortRule rule_of(const SandboxRecord& sandbox, std::uint16_t port);

}  // namespace unclone::service
