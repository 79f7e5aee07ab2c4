// The host's half of a renewal: it makes the new values, and sees them through to the guest.
#pragma once

#include "sandbox/guest.h"

namespace unclone::sandbox {

struct RenewalReport {
  std::vector<std::string> steps;
  Milliseconds took{};
};

/// Gives the guest new randomness, the right time and a new generation, in one exchange. With a
/// `new_identity`, it also becomes a machine of that name. The workload stays frozen.
Result<RenewalReport> renew(Guest& guest, const std::optional<SandboxId>& new_identity,
                            Milliseconds timeout);

/// Sets the clock closely, and thaws the workload.
Result<void> claim(const Guest& guest, std::vector<std::string> environment, Milliseconds timeout);

}  // namespace unclone::sandbox
