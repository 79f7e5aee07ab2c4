// Taking over what an earlier daemon, or a VM that has died, has left in `Service::leftovers`.
#pragma once

#include "service/steps.h"

namespace unclone::service {

/// For whoever has the turn of a sandbox that runs, and is not in the roster. If its VM has ended
/// or is hostile, the sandbox is lost. If that is only slow, this fails and may be tried again.
Result<void> adopt(Service& service, const SandboxRecord& record);

/// For a running sandbox that has no VM. One that was leaving its park is parked as before.
Result<void> note_vm_gone(Service& service, const SandboxRecord& record, const std::string& reason);

/// Adopts its VM, stores its disk, or removes its folder, as the sandbox's state requires.
Result<void> settle_leftover(Service& service, const SandboxId& id);

}  // namespace unclone::service
