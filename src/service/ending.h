// How sandboxes end: removed, expired, or lost with their VM.
#pragma once

#include "service/steps.h"

namespace unclone::service {

/// Its checkpoints stay.
Result<void> remove(Service& service, const SandboxId& id);

/// The time to live counts from now. Empty for none.
Result<SandboxRecord> set_ttl(Service& service, const SandboxId& id,
                              std::optional<Milliseconds> ttl,
                              std::optional<catalog::OnExpiry> on_expiry);
enum class TtlChange : std::uint8_t { replace, only_lengthen };
/// The same, but it refuses a sandbox that does not run.
Result<SandboxRecord> change_running_ttl(Service& service, const SandboxId& id, Milliseconds ttl,
                                         TtlChange change);

/// Removes or parks the sandbox, if its time is still up once its turn has come.
Result<void> expire(Service& service, const SandboxId& id);

/// Deletes the record of a sandbox that never came to life.
void discard_unborn(Service& service, const SandboxId& id);

/// Marks the sandbox as lost and stores its disk, if its guest has died.
Result<void> bury_if_dead(Service& service, const SandboxId& id);
/// Ends its VM, and puts its disk among the leftovers.
Result<void> mark_lost(Service& service, const SandboxId& id, const std::string& reason);

}  // namespace unclone::service
