// The host's half of a renewal: it makes the new values, and sees them through to the guest.
#pragma once

#include "catalog/sandboxes.h"
#include "sandbox/guest.h"

namespace unclone::sandbox {

/// Gives the guest new randomness, the right time and a new generation, in one exchange. With a
/// `new_identity`, it also becomes a machine of that name. The workload stays frozen.
Result<catalog::RenewalRecord> renew(Guest& guest, const std::optional<SandboxId>& new_identity,
                                     Milliseconds timeout);

inline constexpr Milliseconds kClaimTimeout = 20s;

/// Sets the clock closely, while the workload is still frozen.
Result<void> settle_clock(const Guest& guest, Deadline deadline = kClaimTimeout);
/// Lets the workload run, and gives its later commands `environment`.
Result<void> thaw(const Guest& guest, std::vector<std::string> environment);
/// The two together.
Result<void> claim(const Guest& guest, std::vector<std::string> environment);

}  // namespace unclone::sandbox
